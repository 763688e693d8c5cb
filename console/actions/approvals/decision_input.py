"""Checks what a person gives with a decision: edited arguments, a message or a value."""

from functools import partial
from typing import Any

from django.utils.translation import gettext as _

from console.actions.approvals.shown_previews import (
    asked_about,
    shown_for_response,
    with_listed_values,
    with_whole_values,
)
from console.actions.tasks.edited_previews import checked_previews
from console.actions.tasks.state_updates import checked_update, refuse_secrets
from console.errors import Invalid, InvalidKey
from console.models import Approval, Call
from console.policy.questions import Decision, Shape
from console.policy.schemas import find_problem
from console.protocol.large_values import read_preview, values_in
from console.protocol.records import Via
from console.protocol.secrets import MASK
from console.protocol.values import as_text, unchanged_keys
from console.queries.large_values import whole

NO_VALUE: Any = object()
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def store_input(approval: Approval, decision: str, args: Any, message: str, value: Any) -> None:
    """Put the input on the unsaved approval, or raise `Invalid`."""
    if decision not in approval.decisions:
        raise Invalid(
            _("This approval takes: %(decisions)s.") % {"decisions": ", ".join(approval.decisions)},
            field="decision",
        )
    args, value = with_listed_values(approval, [args, value])
    if decision == Decision.EDIT:
        args = checked_previews(args, partial(asked_about, approval), field="args")
        approval.edited_args = _edited_arguments(approval, args)
    elif decision == Decision.APPROVE and args not in (None, approval.args_in_force):
        raise Invalid(_("An approval covers the arguments shown. To change them, edit them."), field="args")

    # A reason becomes part of a sentence, where a preview cannot stand for its value.
    shown = partial(shown_for_response, approval) if decision != Decision.REJECT else list
    message = checked_previews(message, shown, field="message")
    value = checked_previews(value, shown, field="value")

    if approval.shape == Shape.VALUE and decision != Decision.REJECT:
        value = _interrupt_answer(approval, decision, message, value)
    elif decision == Decision.RESPOND:
        if approval.shape == Shape.ELICITATION:
            _check_answer(
                approval, None if value is NO_VALUE else value, {"type": "object"} | approval.schema
            )
        elif approval.call.kind == Call.Kind.NODE:
            _check_state_update(approval, value)
        else:
            message = with_whole_values(approval, message or _response_text(approval, value))
    approval.message, approval.value = message, None if value is NO_VALUE else value


def _edited_arguments(approval: Approval, args: Any) -> dict[str, Any]:
    if approval.shape == Shape.BREAKPOINT:
        state = approval.call.args
        update = checked_update(approval.task, args, state["keys"], state["reducers"], field="args")
        types = _declared_types(approval, state["keys"])
        _check_types(whole(update, approval.task.thread_id), types, state["reducers"], field="args")
        return update
    if not isinstance(args, dict):
        raise Invalid(_("An edit needs all of the call's arguments, as a JSON object."), field="args")
    # The runner gives an argument that is left alone its true value, so its mask or preview need not fit.
    unchanged, schema = unchanged_keys(approval.args, args), approval.schema
    if isinstance(properties := schema.get("properties"), dict):
        masked = {key: True for key in unchanged if MASK in as_text(args[key]) or values_in(args[key])}
        schema = schema | {"properties": properties | masked}
    changed = whole({key: args[key] for key in args if key not in unchanged}, approval.task.thread_id)
    if problem := find_problem(args | changed, schema, closed=True):
        message = _("The arguments do not fit %(tool)s: %(problem)s.")
        raise InvalidKey(
            message % {"tool": approval.tool, "problem": problem.text}, field="args", key=problem.key
        )
    refuse_secrets(approval.task, changed, field="args")
    return args


def _interrupt_answer(approval: Approval, decision: str, message: str, value: Any) -> Any:
    """Return what `interrupt()` will return: the value, or else the response's message, or else True."""
    if value is NO_VALUE and decision == Decision.RESPOND and not message:
        raise Invalid(_("The answer is empty."), field="value")
    if value is NO_VALUE:
        value = message if decision == Decision.RESPOND else True
    _check_answer(approval, value, approval.schema)
    return value


def _check_answer(approval: Approval, value: Any, schema: dict[str, Any]) -> None:
    if schema and (problem := find_problem(whole(value, approval.task.thread_id), schema)):
        message = _("The answer does not fit the question: %(problem)s.") % {"problem": problem.text}
        raise InvalidKey(message, field="value", key=problem.key)


def _check_state_update(approval: Approval, value: Any) -> None:
    if value is NO_VALUE:
        return
    if not isinstance(value, dict):
        raise Invalid(_("A node's update to the state must be a JSON object."), field="value")
    if not (value and (keys := approval.call.state_keys)):
        return
    outline = approval.task.agent.outline
    is_top_level = _is_top_level(approval, keys)
    reducers = outline.get("reducers", {}) if is_top_level else {}
    checked_update(approval.task, value, keys, reducers, field="value")
    # A key that the graph's input does not declare has the type of what the node was given. A subgraph's
    # reducers are not known, and one on a list or an object may well take another type.
    state = approval.args if approval.call.via == Via.TOOL and isinstance(approval.args, dict) else {}
    seen = {
        key: {"type": _JSON_TYPES[type(now)]}
        for key, now in state.items()
        if now not in (None, MASK)
        and not read_preview(now)
        and (is_top_level or not isinstance(now, list | dict))
    }
    schema = _declared_types(approval, keys)
    schema |= {"properties": seen | schema.get("properties", {})}
    _check_types(whole(value, approval.task.thread_id), schema, reducers, field="value")


def _is_top_level(approval: Approval, keys: list[str]) -> bool:
    return set(keys) == set(approval.task.agent.outline.get("state", ()))


def _declared_types(approval: Approval, keys: list[str]) -> dict[str, Any]:
    """Only the top graph's types are known, as those of its input."""
    schema = approval.task.agent.input_schema if _is_top_level(approval, keys) else {}
    return {part: schema[part] for part in ("properties", "$defs") if part in schema}


def _check_types(
    update: dict[str, Any], schema: dict[str, Any], reducers: dict[str, str], *, field: str
) -> None:
    """A reducer of the graph's own may take any type, and null clears a key that has none."""
    typed = {
        key: value
        for key, value in update.items()
        if reducers.get(key) == "add" or (key not in reducers and value is not None)
    }
    if problem := find_problem(typed, schema):
        message = _("The update does not fit the graph's state: %(problem)s.") % {"problem": problem.text}
        raise InvalidKey(message, field=field, key=problem.key)


def _response_text(approval: Approval, value: Any) -> str:
    """Return the text for a response without a message. Only confirming an action in doubt needs none."""
    text = "" if value is NO_VALUE else as_text(value)
    if not text and approval.kind != Approval.Kind.IN_DOUBT:
        raise Invalid(_("The response is empty. Say what the agent is to be told."), field="message")
    return text
