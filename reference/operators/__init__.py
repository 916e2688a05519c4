"""One module for each family of operators, matched by name in `opconform.spec`."""
