"""A risk result's tables, figures and sentences."""
