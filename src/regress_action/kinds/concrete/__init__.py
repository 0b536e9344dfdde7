"""The `concrete` kind."""
