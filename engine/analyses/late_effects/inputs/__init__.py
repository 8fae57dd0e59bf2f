"""A registry's persons, exposures and events, read and checked."""
