"""A run's tensors: their files, their comparison, and the reference that gives the right ones."""
