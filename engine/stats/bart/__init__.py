"""Probit BART on bare arrays."""
