"""The cohorts as fitted, and the counts of patients behind them."""
