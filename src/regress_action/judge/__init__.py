"""Pure: two results to verdicts, and the statistics behind them."""
