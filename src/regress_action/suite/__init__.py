"""regress.yml to validated cases."""
