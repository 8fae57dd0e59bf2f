"""The window's pages for the late-effects analysis."""
