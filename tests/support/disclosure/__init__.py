"""Outsiders who read exported files, and simulated studies for them."""
