"""Asking people less: the review of a new project's tools, grants' routes, and rules that past decisions support."""
