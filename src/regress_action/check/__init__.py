"""Compares the head with its base, and records baselines."""
