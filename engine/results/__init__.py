"""What an analysis returns: tables, figure descriptions, checks and provenance, all as data."""
