"""Each way to act, with the name of its call and what its node is answered."""

import sys
from pathlib import Path

POST, PYTHON = "POST 127.0.0.1", f"run {Path(sys.executable).name}"
CLIENTS = [
    *("by_urllib", "by_http_client", "by_urllib3", "by_requests", "by_httpx", "by_httpx2"),
    *("by_async_httpx", "by_async_httpx2", "by_aiohttp"),
]
RECORDED = {
    **dict.fromkeys([*CLIENTS, "blocking_the_loop", "from_a_pool"], (POST, "done")),
    **dict.fromkeys(["by_run", "by_popen", "by_async_exec"], (PYTHON, "done")),
    "by_system": ("run sh", "3"),
    "by_async_shell": ("run sh", "done"),
    "by_mail": ("mail 127.0.0.1", "{}"),
    "by_remote_graph": ("graph billing at 127.0.0.1", "done"),
}
WRITES = dict.fromkeys(
    [
        *(
            "by_sqlite",
            "by_aiosqlite",
            "by_psycopg",
            "by_async_psycopg",
            "by_sqlalchemy",
            "by_async_sqlalchemy",
        ),
        *("by_file", "by_moving_a_file"),
    ],
    ("act", "written"),
)
