"""Searches for a better prompt, and adopts one only if it wins on tables that it never saw."""
