"""The user's repository, and work trees for its other commits."""
