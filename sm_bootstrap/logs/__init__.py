"""Files and messages in, chains out."""
