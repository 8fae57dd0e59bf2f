"""The pages of a surveillance study."""
