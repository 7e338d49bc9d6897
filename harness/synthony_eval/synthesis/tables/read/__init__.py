"""Read a table's file as people and spreadsheets save it.

`formats` opens a file. `delimited`, `workbooks` and `json_records` give its cells as a `TextGrid`,
in which `header` and `margins` tell the data from titles and totals. `column_parser` then turns
each column's text into values. `parquet`, `arff` and DataFrames have types: see `typed_columns`.
"""
