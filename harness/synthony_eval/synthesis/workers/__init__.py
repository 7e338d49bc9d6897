"""The one resumable job loop, in local processes or on Dask."""
