"""Times to events, for every analysis that has them. It takes arrays, and knows nothing of tables."""
