"""The synthesizers that train a torch network, and what they share."""
