"""Which treatments lead to which later diagnoses."""
