"""The manual, installed with the application so that the window can show it."""
