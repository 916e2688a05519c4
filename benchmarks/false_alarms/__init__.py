"""False alarms of the statistical gates: `python -m benchmarks.false_alarms`."""
