"""What the commands do: the runner, the store, the judge and the searches, put together."""
