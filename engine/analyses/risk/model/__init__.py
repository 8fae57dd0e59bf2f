"""The fit, and the draws of every quantity that follows from it."""
