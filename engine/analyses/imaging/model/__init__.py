"""Feature sets, the classifier, and its validation."""
