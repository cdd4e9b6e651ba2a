"""What each kind of measurement adds to the loss."""
