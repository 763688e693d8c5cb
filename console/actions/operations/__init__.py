"""Long-term maintenance: retention, erasure, trace export and restores."""
