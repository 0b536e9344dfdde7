"""A stand-in: see api.py."""
