"""Proofs on real TensorFlow. They take minutes and gigabytes, so `make test` does not run them."""
