"""The `apply` command's file (docs/reference/apply.md): `schema` parses it, and `apply` carries it out."""
