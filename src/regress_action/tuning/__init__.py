"""Searching compiler options."""
