"""One file a verb: wiring only."""
