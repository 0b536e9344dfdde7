"""One interface, two stores: a folder, and release assets."""
