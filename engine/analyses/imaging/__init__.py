"""From MR images to an honestly validated classifier."""
