"""From an image and its region to radiomic features."""
