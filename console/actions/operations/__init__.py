"""Keeping a console for years: retention, erasure, traces and restores."""
