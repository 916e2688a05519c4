"""JAX: its arrays, and adapters onto its own functions."""
