"""Which device each op gets."""
