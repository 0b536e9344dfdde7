"""Regression checks for ML compilers and kernels."""

__version__ = "1.0.1"
