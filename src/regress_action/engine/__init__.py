"""Compiles, runs and pairs cases. Each of `Checkout`, `Compiled` and `Ran` is made from the one before."""
