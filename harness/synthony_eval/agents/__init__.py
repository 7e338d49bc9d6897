"""Agents: each takes a case and returns a ranking. Prompts and tools live here too."""
