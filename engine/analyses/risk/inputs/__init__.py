"""The three sources, read, checked and placed in shared strata."""
