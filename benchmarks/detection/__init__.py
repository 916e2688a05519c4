"""The detection benchmark: opconform and two peers judge kernels whose right verdict is known."""
