"""The strata that the three sources share, and how a table's rows pool into them."""
