"""Whether the three sources describe the same people, years and exposure."""
