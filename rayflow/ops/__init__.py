"""The op library: a file for each family, with each op's shape rule and gradient beside it."""
