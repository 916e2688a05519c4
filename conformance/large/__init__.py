"""Tensors of real sizes: the shapes of models, and judging in blocks."""
