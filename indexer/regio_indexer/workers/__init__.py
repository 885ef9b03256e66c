"""Pools of worker processes, local or on Dask."""
