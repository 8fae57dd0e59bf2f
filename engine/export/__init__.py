"""A release as files: the package, its report and its tables."""
