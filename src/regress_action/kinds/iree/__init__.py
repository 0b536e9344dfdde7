"""The `iree` kind."""
