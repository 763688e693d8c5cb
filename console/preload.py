"""Imports the slow libraries that models, rules and actions import only in the functions that use them.

That spares a short command. A web process and a worker import this module, so that no request or task waits.
"""

import httpx  # noqa: F401
import jsonschema  # noqa: F401
import redis  # noqa: F401
from langchain_core.messages import convert_to_messages  # noqa: F401

import agentops.celery  # noqa: F401
