"""What would make a validation mislead."""
