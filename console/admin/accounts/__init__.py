"""Signing in, users, groups and tokens."""
