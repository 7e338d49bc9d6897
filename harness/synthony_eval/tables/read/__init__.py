"""Read a table's file as people and spreadsheets save it.

`formats` opens a file. `delimited`, `workbooks` and `json_records` give its cells as a `TextGrid`,
with the names that `header` finds and without what `margins` removes. `column_parser` then turns
each column's text into values. Parquet, ARFF and DataFrames have types already: see `frames`.
`examples` keeps what is needed to write a release in the same form.
"""
