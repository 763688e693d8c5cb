"""Readings of the database, for pages, the API and actions alike. Nothing here writes."""
