"""Starts runners, talks to them, and replaces those that fail."""
