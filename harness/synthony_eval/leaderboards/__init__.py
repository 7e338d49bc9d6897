"""Rank, compare, show and export runs."""
