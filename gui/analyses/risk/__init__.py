"""The pages of a risk study."""
