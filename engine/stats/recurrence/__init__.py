"""A monthly Markov model of recurrence and death, and the scan schedules that are best under it."""
