"""A surveillance result's tables, figures and sentences."""
