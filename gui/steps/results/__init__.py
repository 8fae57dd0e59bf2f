"""The Results step, which shows the result of any analysis."""
