"""What the samples say about the sensors themselves."""
