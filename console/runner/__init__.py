"""What runs beside a graph: it wraps LangChain and LangGraph, names each call, and asks the worker about it.

It runs on a project's own Python, where nothing of the console is installed. So it imports only the standard
library, LangGraph, langchain-core, what they require, and the protocol. Its imports are relative, because there
the package has another name.
"""
