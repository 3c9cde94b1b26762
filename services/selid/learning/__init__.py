"""What to ask, how to score and when to close. No I/O."""
