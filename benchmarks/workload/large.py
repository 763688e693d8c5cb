"""A graph whose one tool returns a large value. It is random, so that compression gains little."""

import base64
import os
import random
import string

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

_LETTERS = ((string.ascii_letters + string.digits + " " * 10) * 4)[:256].encode()
_ROW_BYTES = 128  # As JSON.


def _text(size):
    return random.randbytes(size).translate(_LETTERS).decode()


@tool
def lookup(page: int, size: int, kind: str) -> str | list | dict:
    """Look a page up."""
    if kind == "image":
        data = b"\x89PNG\r\n\x1a\n" + random.randbytes(size - 8)
        return [{"type": "image", "mime_type": "image/png", "base64": base64.b64encode(data).decode()}]
    if kind == "rows":
        ids = range(10**6, 10**6 + size // _ROW_BYTES)
        return {"rows": [{"id": id, "name": _text(20), "note": _text(67)} for id in ids]}
    return _text(size)


graph = create_agent(ChatOpenAI(model=os.environ["OPENAI_MODEL"]), [lookup])
