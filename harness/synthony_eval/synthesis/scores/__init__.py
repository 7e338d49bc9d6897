"""The four scores of a synthetic table against a real one."""
