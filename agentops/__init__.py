"""AgentOps Console. The public Python surface is what `__all__` names here, and nothing else."""

from console.runner.idempotency import idempotency_key

__all__ = ["idempotency_key"]
