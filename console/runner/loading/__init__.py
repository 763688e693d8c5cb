"""Imports, builds and inspects graphs."""
