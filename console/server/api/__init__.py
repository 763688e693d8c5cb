"""The routes of the server API."""
