"""The results format and its renderers."""
