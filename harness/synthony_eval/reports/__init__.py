"""The report model, and one renderer for each format: terminal, Markdown, CSV and HTML."""
