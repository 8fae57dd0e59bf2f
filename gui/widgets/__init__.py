"""Widgets that any page can use: fields, tables and plots."""
