"""What defined agents remember of each user, from one task to the next."""
