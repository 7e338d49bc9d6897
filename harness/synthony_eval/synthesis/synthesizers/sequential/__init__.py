"""The synthesizers that draw one column at a time, as R's synthpop does, and what they share."""
