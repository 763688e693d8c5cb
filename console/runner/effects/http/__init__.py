"""HTTP that a project's code sends. Each client's adapter turns its request into ours, and our response into its."""
