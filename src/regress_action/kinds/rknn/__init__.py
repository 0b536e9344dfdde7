"""The `rknn` kind."""
