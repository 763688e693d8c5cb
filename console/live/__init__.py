"""Sockets and SSE. Both send what `followers` reads from the database."""
