"""CUDA through CuPy: its arrays, its own kernels, and CUDA C++ for the first seven operators."""
