"""The REST API (docs/api.md): a thin edge over `console.actions`."""
