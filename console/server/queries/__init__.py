"""What the server API reads."""
