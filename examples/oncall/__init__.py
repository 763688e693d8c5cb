"""An on-call rota: an example of a team's own app (docs/how-to/extend-the-console.md)."""
