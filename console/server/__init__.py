"""LangGraph's server API, under /langgraph. A run is a stretch of an ordinary task."""
