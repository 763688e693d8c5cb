"""A command that a node starts is a call, which lasts until its process ends."""
