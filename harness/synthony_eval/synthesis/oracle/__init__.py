"""Measure cells (table x synthesizer x seed) and store them."""
