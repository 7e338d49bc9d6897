"""A reply's text in, a validated ranking out."""
