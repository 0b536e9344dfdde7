"""Finds the commit, the release, the flags and the part of the model to blame."""
