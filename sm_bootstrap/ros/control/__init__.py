"""What the nodes decide, in plain classes that take the time as an argument."""
