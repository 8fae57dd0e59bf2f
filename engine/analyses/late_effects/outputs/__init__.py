"""A late-effects result's tables, figures and sentences."""
