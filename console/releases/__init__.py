"""Taking a version from a draft to all traffic, and back (docs/reference/releases.md)."""
