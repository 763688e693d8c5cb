"""Checks what a person gives with a decision: edited arguments, a message or a value."""

from typing import Any

from django.utils.translation import gettext as _

from console.actions.tasks.state_updates import checked_update, refuse_secrets
from console.errors import Invalid
from console.models import Approval, Call
from console.policy.questions import Decision, Shape
from console.policy.schemas import validation_error
from console.protocol.secrets import MASK
from console.protocol.values import as_text, unchanged_keys

NO_VALUE: Any = object()


def store_input(approval: Approval, decision: str, args: Any, message: str, value: Any) -> None:
    """Put the input on the unsaved approval, or raise `Invalid`."""
    if decision not in approval.decisions:
        raise Invalid(
            _("This approval takes: %(decisions)s.") % {"decisions": ", ".join(approval.decisions)},
            field="decision",
        )
    if decision == Decision.EDIT:
        approval.edited_args = _edited_arguments(approval, args)
    elif decision == Decision.APPROVE and args not in (None, approval.args_in_force):
        raise Invalid("An approval covers the arguments shown. To change them, use `edit`.", field="args")

    if approval.shape == Shape.VALUE and decision != Decision.REJECT:
        value = _interrupt_answer(approval, decision, message, value)
    elif decision == Decision.RESPOND:
        if approval.shape == Shape.ELICITATION:
            _check_answer(None if value is NO_VALUE else value, {"type": "object"} | approval.schema)
        elif approval.call.kind == Call.Kind.NODE:
            _check_state_update(approval, value)
        else:
            message = message or _response_text(approval, value)
    approval.message, approval.value = message, None if value is NO_VALUE else value


def _edited_arguments(approval: Approval, args: Any) -> dict[str, Any]:
    if approval.shape == Shape.BREAKPOINT:
        state = approval.call.args
        return checked_update(approval.task, args, state["keys"], state["reducers"], field="args")
    if not isinstance(args, dict):
        raise Invalid("An edit needs `args`: all of the call's arguments, as an object.", field="args")
    # The runner gives an argument that is left alone its true value, so its mask need not fit.
    unchanged, schema = unchanged_keys(approval.args, args), approval.schema
    if isinstance(properties := schema.get("properties"), dict):
        masked = {key: True for key in unchanged if MASK in as_text(args[key])}
        schema = schema | {"properties": properties | masked}
    if problem := validation_error(args, schema, closed=True):
        raise Invalid(
            _("The arguments do not fit %(tool)s: %(problem)s") % {"tool": approval.tool, "problem": problem},
            field="args",
        )
    refuse_secrets(approval.task, {key: args[key] for key in args if key not in unchanged}, field="args")
    return args


def _interrupt_answer(approval: Approval, decision: str, message: str, value: Any) -> Any:
    """Return what `interrupt()` will return: the value, or else the response's message, or else True."""
    if value is NO_VALUE and decision == Decision.RESPOND and not message:
        raise Invalid("An answer needs `value` or `message`.", field="value")
    if value is NO_VALUE:
        value = message if decision == Decision.RESPOND else True
    _check_answer(value, approval.schema)
    return value


def _check_answer(value: Any, schema: dict[str, Any]) -> None:
    if problem := validation_error(value, schema):
        raise Invalid(
            _("The answer does not fit the question: %(problem)s") % {"problem": problem}, field="value"
        )


def _check_state_update(approval: Approval, value: Any) -> None:
    if value is NO_VALUE:
        return
    if not isinstance(value, dict):
        raise Invalid("For a node, `value` is its update to the state, as an object.", field="value")
    if value and (keys := approval.call.state_keys):
        checked_update(approval.task, value, keys, {}, field="value")


def _response_text(approval: Approval, value: Any) -> str:
    """Return the text for a response without a message. Only confirming an action in doubt needs none."""
    text = "" if value is NO_VALUE else as_text(value)
    if not text and approval.kind != Approval.Kind.IN_DOUBT:
        raise Invalid("A response needs `message`: what the agent is told.", field="message")
    return text
