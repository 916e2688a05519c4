"""Mechanical mutation of the `cpu` kernels: `python -m benchmarks.mutation`."""
