"""Person-time, the search for links, and the counts of people behind them."""
