"""Other tools' ways into the benchmark: the MCP server, and Inspect AI."""
