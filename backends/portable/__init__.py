"""A second implementation of the catalogue, over any namespace that resembles NumPy's."""
