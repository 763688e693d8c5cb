"""The REST routes of releases."""
