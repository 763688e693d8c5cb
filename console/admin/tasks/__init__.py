"""Starting, listing, reading and replaying tasks."""
