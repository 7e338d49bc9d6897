"""Real tables: read them, type their columns, profile them, and download catalogued ones."""
