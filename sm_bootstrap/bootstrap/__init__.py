"""Finding the group and the matrix, and saying how well they are known."""
