"""Sums over the strata: cumulative risks, totals, trends, lags, scenarios and screening."""
