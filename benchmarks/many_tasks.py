"""Fills PostgreSQL by SQL with a month of tasks, as copies of ones that really ran."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg import sql

from tests.harness.stack import Stack

USERS, AGENTS, WAITING, QUEUED = 200, 10, 200, 100
EVENTS_PER_TASK = 10
COMMON, RARE, CHINESE = "refund", "zeppelin", "退款"

_WORDS = "My parcel came late and the lamp inside was broken, so I would like to know what you can do. "


def fill(stack: Stack, task: str, tasks: int) -> None:
    """`task` has made model calls and a tool call, which a person approved."""

    def copy(table: str, source: str, **columns: str) -> None:
        """Each column that is not named is that of the row `old`, so a new column needs no change here."""
        known = (
            "SELECT column_name FROM information_schema.columns WHERE table_name = %s AND is_identity = 'NO'"
        )
        values = {name: f'old."{name}"' for (name,) in stack.query(known, [table])} | columns
        names = ", ".join(f'"{name}"' for name in values)
        with _indexed_afterwards(stack, table):
            # As a replica, the session skips the check of each row's foreign keys.
            stack.query(f"""
                SET session_replication_role = replica; SET work_mem = '256MB';
                INSERT INTO {table} ({names}) SELECT {", ".join(values.values())} FROM {source}
            """)

    real = sql.quote(task)
    copy(
        "auth_user",
        f"auth_user old, generate_series(0, {USERS - 1}) n WHERE username = 'requester'",
        username="'user' || n",
    )
    stack.query("""
        INSERT INTO auth_user_groups (user_id, group_id) SELECT u.id, g.id FROM auth_user u, auth_group g
        WHERE username LIKE 'user%' AND name = 'requester'
    """)
    copy(
        "console_agent",
        f"console_agent old, generate_series(0, {AGENTS - 1}) n WHERE name = 'agent'",
        name="'agent' || n",
    )
    # The newest are unfinished, as many at any size. Of the rest, 1 in 20 failed.
    stack.query(f"""
        CREATE TABLE plan AS
        SELECT n, gen_random_uuid() AS id, now() - interval '30 days' * n / {tasks} AS at,
            CASE WHEN n % 23 = 0 THEN (SELECT id FROM auth_user WHERE username = 'requester')
                ELSE users[1 + abs(hashint4(n) % {USERS})] END AS user_id,
            agents[1 + abs(hashint4(-n) % {AGENTS})] AS agent_id,
            CASE WHEN n <= {QUEUED} THEN 'queued' WHEN n <= {QUEUED + WAITING} THEN 'waiting'
                WHEN n % 20 = 0 THEN 'failed' ELSE 'succeeded' END AS status,
            CASE WHEN n % 2003 = 0 THEN '{RARE}' WHEN n % 3 = 0 THEN '{COMMON}' WHEN n % 7 = 0 THEN '请给我{CHINESE}'
                ELSE 'status' END || ' for order ' || n || '. ' || repeat('{_WORDS}', 2) AS request
        FROM generate_series({tasks}, 1, -1) n,
            (SELECT array_agg(id) AS users FROM auth_user WHERE username LIKE 'user%') u,
            (SELECT array_agg(id) AS agents FROM console_agent WHERE name ~ '^agent[0-9]') a;
        ANALYZE plan
    """)
    owned = {"id": "plan.id", "agent_id": "plan.agent_id", "requester_id": "user_id", "created_at": "plan.at"}
    copy("console_thread", "plan, (SELECT * FROM console_thread LIMIT 1) old", **owned)
    copy(
        "console_task",
        f"plan, console_task old WHERE old.id = {real}",
        **owned,
        thread_id="plan.id",
        status="plan.status",
        stop_reason="CASE WHEN plan.status <> 'failed' THEN '' WHEN n % 1000 = 0 THEN 'timeout' ELSE 'error' END",
        stop_detail="CASE WHEN plan.status = 'failed' THEN 'KeyError: ' || chr(97 + n % 7) || ' ' || n ELSE '' END",
        metadata="jsonb_build_object('ticket', n)",
        mode="CASE WHEN n % 101 = 0 THEN 'shadow' ELSE 'live' END",
        background="n % 202 = 0",
        input="jsonb_set(old.input, '{messages,0,content}', to_jsonb(request))",
        title="left(request, 200)",
        answer=f"repeat('{_WORDS}', 4)",
        last_seq=str(EVENTS_PER_TASK),
        started_at="CASE WHEN plan.status <> 'queued' THEN plan.at END",
        ended_at="CASE WHEN plan.status IN ('failed', 'succeeded') THEN plan.at END",
    )
    of_real = f"WHERE old.task_id = {real}"
    copy(
        "console_event",
        f"plan, console_event old {of_real} AND seq <= {EVENTS_PER_TASK}",
        task_id="plan.id",
        at="plan.at",
    )
    copy(
        "console_call",
        f"plan, console_call old {of_real}",
        task_id="plan.id",
        name="CASE WHEN kind = 'model' OR n % 5 = 0 THEN old.name WHEN n % 2003 = 0 THEN 'wipe' ELSE 'lookup' END",
        finished_at="plan.at",
    )
    copy(
        "console_approval",
        "plan JOIN console_call call ON call.task_id = plan.id AND call.kind = 'tool', console_approval old "
        f"{of_real} AND (plan.status = 'waiting' OR n % 5 = 0) ORDER BY plan.at",
        task_id="plan.id",
        call_id="call.id",
        requester_id="user_id",
        status="CASE WHEN plan.status = 'waiting' THEN 'pending' ELSE old.status END",
        created_at="plan.at",
        decided_at="CASE WHEN plan.status <> 'waiting' THEN plan.at END",
    )
    copy(
        "console_auditentry",
        f"plan, console_auditentry old WHERE old.subject_id = {real}",
        subject_id="plan.id",
        at="plan.at",
    )
    stack.query("DELETE FROM console_tally WHERE span > 0")
    for span, unit, kept in ((60, "minute", "2 hours"), (3600, "hour", "2 days"), (86400, "day", "31 days")):
        copy("console_tally", **_tallies(span, unit, kept))
    stack.query("DROP TABLE plan")
    stack.query("VACUUM ANALYZE")


def advance_tallies(stack: Stack) -> None:
    """Or the charts of a database that was kept would be empty, and so quicker than real ones."""
    stack.query("""
        CREATE TEMPORARY TABLE moved AS SELECT * FROM console_tally WHERE span > 0;
        UPDATE moved SET start = start + (date_bin(span * interval '1 s', now(), 'epoch') - newest)
        FROM (SELECT span, max(start) FROM moved GROUP BY span) spans (length, newest) WHERE span = length;
        DELETE FROM console_tally WHERE span > 0;
        INSERT INTO console_tally SELECT * FROM moved ORDER BY id
    """)
    stack.query("VACUUM FULL console_tally")
    stack.query("VACUUM ANALYZE console_tally")


@contextmanager
def _indexed_afterwards(stack: Stack, table: str) -> Iterator[None]:
    """An index is built many times faster at once than row by row. Foreign keys need the primary one to stay."""
    indexes = stack.query(
        """
        SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid), conname IS NOT NULL
        FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid AND contype = 'u'
        WHERE indrelid = %s::regclass AND NOT indisprimary
        """,
        [table],
    )
    for name, _, constraint in indexes:
        stack.query(f"ALTER TABLE {table} DROP CONSTRAINT {name}" if constraint else f"DROP INDEX {name}")
    yield
    for name, definition, constraint in indexes:
        stack.query(f"SET maintenance_work_mem = '512MB'; {definition}")
        if constraint:
            stack.query(f"ALTER TABLE {table} ADD UNIQUE USING INDEX {name}")
    stack.query(f"ANALYZE {table}")


def _tallies(span: int, unit: str, kept: str) -> dict[str, str]:
    """The rows that workers would have kept. They would take long to read millions of events at once."""
    histogram = "(SELECT jsonb_object_agg(bucket, 1 + bucket % 7) FROM generate_series(5, 45) bucket)"
    source = f"""(
            SELECT date_trunc('{unit}', at, 'UTC') AS start, audience, facet, name, count(*) AS tasks,
                count(*) FILTER (WHERE status = 'failed') AS failed
            FROM plan,
                LATERAL (VALUES (0), (user_id)) AS audiences (audience),
                LATERAL (VALUES ('total', ''), ('agent', 'agent' || agent_id % {AGENTS}), ('model', 'model' || n % 3),
                    ('user', user_id::text), ('tool', 'tool' || n % 11)) AS facets (facet, name)
            WHERE at > now() - interval '{kept}' AND (audience = 0 OR facet <> 'user')
            GROUP BY 1, 2, 3, 4 ORDER BY 1
        ) sums, (SELECT * FROM console_tally WHERE span = 0 AND facet = 'total') old"""
    return {
        "source": source,
        "span": str(span),
        **{name: f"sums.{name}" for name in ("start", "audience", "facet", "name", "failed")},
        **{
            name: f"old.{name} * tasks"
            for name in ("seconds", "model_calls", "input_tokens", "output_tokens")
        },
        "succeeded": "tasks - sums.failed",
        "submitted": "tasks",
        "approvals": "tasks / 5",
        "known_cost": "tasks * 0.002",
        "unpriced_calls": "0",
        "latencies": histogram,
        "decision_times": histogram,
    }
