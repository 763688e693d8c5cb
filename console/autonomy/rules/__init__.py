"""Pure rules: which class a tool's evidence suggests, and which condition past decisions support."""
