"""The `command` kind, with the clang wrapper that applies its `loops`."""
