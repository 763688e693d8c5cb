"""The inbox with 200 pending approvals, before and after a million decided ones are added.

Run it from the repository's root: python -m benchmarks.inbox
"""

import argparse
import tempfile
from statistics import median

from benchmarks.pages import milliseconds, signed_in
from tests.harness import GRAPHS, wait_for
from tests.harness.model import ScriptedModel, call
from tests.harness.stack import Stack

PENDING, APPROVALS_PER_TASK = 200, 10
PAGES = {
    "Pending": "/admin/approvals/",
    "Pending, filtered": "/admin/approvals/?q=bench&agent=agent&mine=on",
    "All 200 together": "/admin/approvals/review/",
    "Decided": "/admin/approvals/?decided",
    "Decided, one agent": "/admin/approvals/?decided&agent=agent",
    "Decided, absent word": "/admin/approvals/?decided&q=xylophone",
    "Pending, API": "/api/v1/approvals/?status=pending",
}


def add_decided(stack: Stack, approvals: int) -> None:
    """As copies of the one task that has ended, and of its approval."""
    postgres = stack.mode == "production"

    def copy(table: str, count: int, where: str, **columns: str) -> None:
        listing = f"information_schema.columns WHERE table_name = '{table}'"
        query = (
            f"SELECT column_name FROM {listing}"
            if postgres
            else f"SELECT name FROM pragma_table_info('{table}')"
        )
        values = {name: f'old."{name}"' for (name,) in stack.query(query) if name != "id"} | columns
        names = ", ".join(f'"{name}"' for name in values)
        stack.query(
            f"INSERT INTO {table} ({names}) "
            f"WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count - 1}) "
            f"SELECT {', '.join(values.values())} FROM (SELECT * FROM {table} {where} LIMIT 1) old, numbers"
        )

    def uuid(number: str) -> str:
        return f"lpad(to_hex({number}), 32, '0')::uuid" if postgres else f"printf('%032x', {number})"

    tasks, ago = approvals // APPROVALS_PER_TASK, f"(n - {approvals})"
    copy("console_thread", tasks, "", id=uuid("n"))
    copy("console_task", tasks, "WHERE status = 'succeeded'", id=uuid("n"), thread_id=uuid("n"))
    copy(
        "console_approval",
        approvals,
        "WHERE status = 'approved'",
        task_id=uuid(f"n / {APPROVALS_PER_TASK}"),
        decided_at=f"now() + {ago} * interval '1 s'" if postgres else f"datetime('now', {ago} || ' seconds')",
    )
    if postgres:
        stack.query("VACUUM ANALYZE")  # As autovacuum would have. SQLite is left without statistics.


def measure(stack: Stack, rounds: int) -> list[float]:
    with signed_in(stack, "operator") as client:
        return [median(milliseconds(client, url) for _ in range(rounds)) for url in PAGES.values()]


def run(mode: str, model: ScriptedModel, approvals: int, rounds: int) -> None:
    env = {"AGENTOPS_GRAPHS": GRAPHS, **model.env}
    with tempfile.TemporaryDirectory() as folder, Stack(folder, mode, env=env) as stack:
        api = stack.api()
        refunds = (call("refund", key="bench", amount=amount) for amount in range(PENDING + 1))
        first, *_ = [api.submit("agent", model.script(refund, "Refunded.")) for refund in refunds]
        wait_for(lambda: stack.query("SELECT count(*) FROM console_approval") == [(PENDING + 1,)], 300)
        api.decide(api.pending(first)[0], "approve")
        api.until(first, "succeeded")
        few = measure(stack, rounds)
        stack.stop()
        add_decided(stack, approvals)
        stack.web.start()
        many = measure(stack, rounds)
    print(f"{f'Median ms, {mode}':<26}{1:>8}{approvals:>12,}")
    for name, before, after in zip(PAGES, few, many, strict=True):
        print(f"{name:<26}{before:8.0f}{after:12.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decided", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    with ScriptedModel() as model:
        for mode in ("embedded", "production"):
            run(mode, model, options.decided, options.rounds)


if __name__ == "__main__":
    main()
