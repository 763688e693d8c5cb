"""Long-term maintenance: retention, erasure, rollups and restores."""
