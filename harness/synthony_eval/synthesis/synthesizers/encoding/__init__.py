"""The encoding that all synthesizers share, from a table to a matrix of numbers and back."""
