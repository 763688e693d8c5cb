"""Submitting, claiming, leasing and steering tasks."""
