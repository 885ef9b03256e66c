"""The indexer's storage layer: its only package that runs SQL."""
