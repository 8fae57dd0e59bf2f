"""What is asked before a run: what a row is, which rows are lost, and what the numbers are in."""
