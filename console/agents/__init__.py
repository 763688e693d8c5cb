"""What the console's own graphs are built from."""
