"""Simulated images and tables of features."""
