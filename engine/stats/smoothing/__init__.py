"""Smoothing rates and proportions over age and groups. It takes arrays, and knows nothing of tables."""
