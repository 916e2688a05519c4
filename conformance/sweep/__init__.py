"""Sweeps: every possible input of one elementwise operator in one dtype."""
