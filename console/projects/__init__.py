"""A team's LangGraph projects, as files: their `langgraph.json`, their variables and their `.venv`."""
