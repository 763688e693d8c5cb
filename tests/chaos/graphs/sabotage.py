"""Ways to break the worker that loads these graphs, to show that the check notices."""

from unittest.mock import patch


def ledger():
    """A finished tool call is forgotten when its node runs again."""
    from console.actions.ledger.entries import can_reuse_outcome

    def forgetful(task, call):
        return can_reuse_outcome(task, call) and (call.kind, call.status) != ("tool", "done")

    patch("console.actions.ledger.entries.can_reuse_outcome", forgetful).start()


def fence():
    """A worker never finds out that its task was taken over."""
    patch("console.actions.tasks.leases._fence_matches", lambda lease, fence: True).start()
    patch("console.runtime.run.Run.lease_is_valid", True).start()
    patch("console.runtime.worker.Worker._watch", lambda worker: None).start()


def matching():
    """Changed code is trusted to come back to what the task has done."""
    patch("console.runtime.earlier_actions.EarlierActions.unmatched", lambda *args: []).start()
