"""Readings of tools and of past decisions."""
