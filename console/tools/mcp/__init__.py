"""MCP servers' tools, resources and prompts, as LangChain tools."""
