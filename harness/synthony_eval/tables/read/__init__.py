"""Read a table's file as people save it."""
