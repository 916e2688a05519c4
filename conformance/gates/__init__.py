"""The gates that a result must pass."""
