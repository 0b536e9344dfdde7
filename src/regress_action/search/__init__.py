"""Bisection and minimisation over a function that answers good, bad or unknown. No I/O."""
