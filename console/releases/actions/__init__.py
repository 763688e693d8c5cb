"""The changes of state that releases make."""
