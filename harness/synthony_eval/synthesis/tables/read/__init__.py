"""Read a table's file as people and spreadsheets save it.

`formats` opens a file. `delimited`, `workbooks` and `json_records` give its cells as a `TextGrid`,
in which `header` and `margins` tell the data from titles and totals. `columns` then turns each
column's text into values. `parquet` and `arff` give DataFrames, whose columns have types already.
"""
