"""Scripts that run outside this process, by path. They import nothing from this package."""
