"""Each analysis's own pages. None imports another's."""
