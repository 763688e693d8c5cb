"""Agents, with their versions, tools and levels."""
