"""Study files, running them, and the work folder that keeps their fits."""
