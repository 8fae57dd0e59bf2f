"""The analyses, a folder each. None imports another."""
