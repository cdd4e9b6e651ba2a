"""The search for the matrix with the least predictive conflict."""
