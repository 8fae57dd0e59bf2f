"""What every layer needs: errors, progress, safe writing, threads, compiling and the settings model."""
