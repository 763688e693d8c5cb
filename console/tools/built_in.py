"""The tools that any defined agent may be given (docs/reference/tools.md)."""

from langchain_core.tools import BaseTool

from console.policy.levels import Risk
from console.tools.describe_tables import describe_tables
from console.tools.fetch_page import fetch_page
from console.tools.read_feed import read_feed
from console.tools.run_sql import run_sql
from console.tools.send_message import send_message
from console.tools.web_search import web_search

BUILT_IN: dict[str, BaseTool] = {
    tool.name: tool for tool in (web_search, read_feed, fetch_page, describe_tables, run_sql, send_message)
}
BUILT_IN_RISKS: dict[str, Risk] = dict.fromkeys(BUILT_IN, Risk.READ) | {send_message.name: Risk.RISKY}
