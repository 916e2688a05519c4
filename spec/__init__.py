"""What is required: dtypes, tolerances, and the domain and meaning of each operator."""
