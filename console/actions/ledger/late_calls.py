"""A call that begins after its node has returned has no step to wait in, and no place in the ledger."""

from console.actions.agents.catalog import register_tool
from console.actions.agents.touches import record_touch
from console.db.short_transactions import short_transaction
from console.models import Agent, Call
from console.models.level import level_in_force
from console.policy.causes import in_english
from console.policy.levels import Verdict, verdict
from console.protocol.records import Source, ToolDefinition, TouchRecord, late_source
from console.queries.rule_evaluation import evaluate_rules


@short_transaction()
def check_late_call(agent_id: int, node: str, call: Call, definition: ToolDefinition) -> str:
    """Return why the call is refused, or nothing if its class and the level let it run unasked."""
    agent = Agent.objects.get(pk=agent_id)
    judgement = evaluate_rules(register_tool(agent, call.name, definition), call.args)
    where = late_source(node)
    record_touch(agent_id, TouchRecord(Source.OUTSIDE, where, call.name, writes=True))
    match verdict(level_in_force(agent), judgement.risk):
        case Verdict.RUN:
            return ""
        case Verdict.HOLD:
            return f"The level is L1, so {call.name} was not carried out."
        case Verdict.REFUSE:
            return f"{in_english(judgement.cause)} It was not carried out."
    return (
        f"{in_english(judgement.cause)} It was not carried out: it began {where}, where nobody can be asked."
    )
