"""Candidate retrieval from PostgreSQL: sources, budgets and the prefilter."""
