"""Risk given an exposure, by inverting a model of the cases with incidence and prevalence."""
