"""What `action.yml` runs: an event and inputs come in, and a comment, a summary and outputs go out."""
