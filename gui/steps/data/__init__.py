"""The Data step, as far as it is the same for every analysis."""
