"""Reductions, scans and sorting along axes."""
