"""Verdicts to text, Markdown and JUnit. No I/O."""
