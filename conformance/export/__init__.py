"""Turns a stored case into a script that needs no opconform."""
