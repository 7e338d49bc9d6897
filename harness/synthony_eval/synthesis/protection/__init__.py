"""Protection of the people in a table, as one step around any synthesizer.

`people` finds who the rows are about, and `nearness` how close a row is to one of them. `assess`
uses both to check a release. None of this is a formal guarantee.
"""
