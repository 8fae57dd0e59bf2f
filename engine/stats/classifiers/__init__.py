"""Linear classifiers on binned features."""
