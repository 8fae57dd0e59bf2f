"""The steps between a file's rows and an analysis's: stacking, joining, recoding and filtering."""
