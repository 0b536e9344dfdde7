"""The values that every layer shares: results, verdicts, units and errors."""
