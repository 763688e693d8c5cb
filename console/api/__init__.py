"""The REST API (docs/reference/api.md): a thin edge over `console.actions`."""
