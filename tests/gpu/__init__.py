"""The checks that need a GPU, and a stand-in for one that runs CUDA C++ on the host."""
