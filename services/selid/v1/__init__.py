"""Code generated from proto/selid/v1 by `make proto`."""
