"""Each cohort's probabilities and patients, read and checked."""
