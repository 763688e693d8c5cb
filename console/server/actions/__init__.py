"""The changes that the server API makes."""
