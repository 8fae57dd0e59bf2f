"""An imaging result's tables, figures and sentences."""
