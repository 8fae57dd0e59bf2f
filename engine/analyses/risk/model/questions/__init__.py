"""What can be asked of a fit without sampling again: a profile's risk, a sum over strata, a scenario."""
