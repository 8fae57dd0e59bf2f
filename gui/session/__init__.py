"""The open study behind the widgets: its keys, its history, and the work that it runs in the background."""
