"""Attention and the other operators of a transformer."""
