"""The version of the scores, which can be read without importing them."""

# Raise it whenever any figure of a scorecard can change: every measured cell is then out of date.
SCORES_VERSION = "1"
