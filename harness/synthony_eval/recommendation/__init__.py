"""Recommend a synthesizer for a user's own table."""
