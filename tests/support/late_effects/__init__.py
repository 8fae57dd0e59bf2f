"""Simulated registries of survivors."""
