"""The pure rules of releases: cases, grading and canaries."""
