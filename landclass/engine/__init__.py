"""Cutting work into windows, and running them with dask."""
