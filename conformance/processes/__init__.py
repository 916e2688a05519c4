"""Child processes: for kernels, and for the workers that judge them."""
