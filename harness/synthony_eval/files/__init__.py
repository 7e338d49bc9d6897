"""Resource folders, typed YAML and JSON, and append-only logs."""
