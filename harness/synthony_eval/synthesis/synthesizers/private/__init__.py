"""The differentially private synthesizers, and the mechanisms that they are built from."""
