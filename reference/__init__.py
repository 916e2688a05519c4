"""Ground truth: each operator in plain NumPy, and the arithmetic that bounds its error."""
