"""The cache folder, and the files that regress keeps in it."""
