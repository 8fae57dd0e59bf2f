"""The window's pages for the imaging analysis."""
