"""Making cases: from named choices to tensors in memory."""
