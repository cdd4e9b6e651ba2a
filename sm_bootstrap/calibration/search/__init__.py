"""The global search for a matrix under which revisits agree, and for its group."""
