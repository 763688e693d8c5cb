"""The reference agents' graphs."""
