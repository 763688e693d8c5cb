"""The built-in tools, and MCP servers' tools."""
