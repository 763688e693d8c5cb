# An agent without code that works on the demo shop through MCP. From the project's folder:
#   .venv/bin/agentops apply examples/shop_clerk.yaml
mcp_servers:
  shop:
    command: python
    args: [manage.py, shop_mcp]
    # A server gets none of the worker's variables unless they are named, and these lead it to the same database.
    env:
      AGENTOPS_HOME: ${AGENTOPS_HOME:-.agentops}
      DATABASE_URL: ${DATABASE_URL:-}
      PGPASSWORD: ${PGPASSWORD:-}
      REDIS_URL: ${REDIS_URL:-}
      SECRET_KEY: ${SECRET_KEY:-}
agents:
  shop_clerk:
    prompt:
      role: You help the customers of an online shop with their orders and their questions about products.
      boundaries: Look an order up before you change it. Never guess an order's number.
    mcp_servers: [shop]
    tools:
      lookup_order: read
      search_knowledge: read
      add_note: write
      refund: risky
      cancel_order: risky
