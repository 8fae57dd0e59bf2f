"""Stratified tests and estimates of event rates, and the choice among correlated causes."""
