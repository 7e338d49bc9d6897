"""The synthesizers, one method a file.

`methods` declares them, `base` holds their interface, and `releases` is `synthesize`. Methods that
share machinery share a folder: `sequential`, `private` and `neural`.
"""
