"""Assess whether synthetic releases give the real table's answers."""
