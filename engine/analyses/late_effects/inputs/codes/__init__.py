"""Diagnosis codes: which system they are in, what they mean, and which outcomes they make."""
