"""Events, the API and workflow commands."""
