"""A submission's input in the form that its graph takes, and the title that stands for it in lists."""

import json
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from console.errors import Invalid, InvalidKey
from console.models import Agent
from console.policy.attachments import files_in
from console.policy.clients import Client
from console.policy.schemas import find_problem
from console.protocol.attachments import REFERENCE
from console.protocol.values import as_list, mask_secrets


def client_input(value: Any, client: Client) -> tuple[Any, str]:
    """As on LangGraph's server, the graph is the judge of its input, and ignores keys that it does not know."""
    if not client["has_input"]:
        return value, "(goes on from a checkpoint)"
    with suppress(Invalid):
        if isinstance(value, dict) and (text := _last_text(value.get("messages", []))).strip():
            return value, text
    return value, _text_of(value)


def title_with_files(graph_input: Any) -> str:
    if not (isinstance(graph_input, dict) and "messages" in graph_input):
        return REFERENCE.sub("…", _text_of(graph_input))
    with suppress(Invalid):
        if (text := _last_text(graph_input["messages"])).strip():
            return text
    return ", ".join(file.name for file in files_in(graph_input))


def graph_input_for(agent: Agent, value: Any) -> tuple[Any, str]:
    """Return the input in the form that the graph takes, and the text that represents it in lists."""
    schema = agent.input_schema
    if value is None or (isinstance(value, str) and not value.strip()):
        raise Invalid(_("The input is empty."), field="input")
    if isinstance(value, str) and schema.get("type") != "string":
        if not agent.takes_messages:
            keys = ", ".join(schema["properties"])
            raise Invalid(
                _("“%(agent)s” takes no messages. Give it an object with: %(keys)s.")
                % {"agent": agent, "keys": keys},
                field="input",
            )
        message = {"role": "user", "content": value}
        value = [message] if schema.get("type") == "array" else {"messages": [message]}
    if problem := find_problem(value, schema, closed=True):
        raise InvalidKey(
            _("The input does not fit “%(agent)s”: %(problem)s") % {"agent": agent, "problem": problem.text},
            field="input",
            key=problem.key,
        )
    if isinstance(value, dict) and schema.get("properties", {}).get("messages") == {} and "messages" in value:
        return value, _last_text(value["messages"])
    return value, _text_of(value)


def title_of(graph_input: Any) -> str:
    return as_title(_text_of(graph_input))


def as_title(text: str) -> str:
    return " ".join(mask_secrets(text)[:1000].split())[:200]


def _text_of(value: Any) -> str:
    match value:
        case str(text) | {"messages": [*_, {"content": str(text)}]} | [*_, {"content": str(text)}]:
            return text
    return json.dumps(value, ensure_ascii=False)


def _last_text(messages: Any) -> str:
    """Return the last message's text.

    LangChain validates: it accepts more forms than a schema can express.
    """
    from langchain_core.messages import convert_to_messages

    try:
        return convert_to_messages(as_list(messages))[-1].text
    except Exception as error:
        cause = str(error).splitlines()[0][:300] if messages else "there are none"
        raise Invalid(
            _("The input's messages cannot be read: %(cause)s") % {"cause": cause}, field="input"
        ) from error
