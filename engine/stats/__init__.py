"""Numerical cores. They take arrays, and know nothing of tables or files."""
