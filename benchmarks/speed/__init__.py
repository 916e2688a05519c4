"""opconform's speed beside its peers: `python -m benchmarks.speed`."""
