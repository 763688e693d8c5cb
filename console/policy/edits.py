"""Applies a fork's edit to a state that is plain data. Only the graph's own reducers can do it exactly."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from console.protocol.values import as_list

_USER_ROLES = ("user", "human")


def is_messages_reducer(reducer: str | None) -> bool:
    return bool(reducer and reducer.endswith("add_messages"))


def apply_updates(
    state: dict[str, Any], updates: Iterable[tuple[str, Any]], reducers: Mapping[str, str]
) -> dict[str, Any]:
    """A key with an unknown reducer keeps its value and its updates separate, as a delta channel does."""
    edited = dict(state)
    unmerged: dict[str, Any] = {}
    for key, update in updates:
        old, reducer = edited.get(key), reducers.get(key)
        if reducer is None:
            edited[key] = update
        elif is_messages_reducer(reducer) and isinstance(old or [], list):
            edited[key] = _merge_messages(old or [], update)
        elif reducer == "add" and (old is None or (type(old) is type(update) and type(old) is not dict)):
            edited[key] = update if old is None else old + update
        else:
            unmerged.setdefault(key, {"snapshot": old, "updates": []})["updates"].append(update)
    return edited | unmerged


def edited_input(
    task_input: Any, state: dict[str, Any], edit: dict[str, Any], reducers: Mapping[str, str]
) -> Any:
    """Return a task's input as it would have been written for the edited state."""
    if not isinstance(task_input, dict):
        return task_input
    request = task_input | {
        key: value for key, value in edit.items() if key in task_input and key not in reducers
    }
    for key in task_input.keys() & edit.keys() & reducers.keys():
        if key == "messages" or is_messages_reducer(reducers[key]):
            for content in _new_user_contents(state.get(key), edit[key]):
                request[key] = [{"role": "user", "content": content}]
    return request


def _new_user_contents(messages: Any, update: Any) -> Iterator[Any]:
    """Yield the content of each user message in the update, unless it rewrites an earlier turn."""
    known = messages if isinstance(messages, list) else []
    from_user = [one for one in known if isinstance(one, dict) and one.get("role") in _USER_ROLES]
    # A message with a name is from a part of the graph that speaks as the user, such as a reviewer.
    latest = next((one for one in reversed(from_user) if not one.get("name")), None)
    earlier = [one["id"] for one in from_user if one is not latest and one.get("id")]
    for message in as_list(update):
        match message:
            case {"role": role, "content": content} if (
                role in _USER_ROLES and message.get("id") not in earlier
            ):
                yield content
            case str(content) | ["user" | "human", content]:
                yield content


def _merge_messages(old: list[Any], update: Any) -> list[Any]:
    messages = list(old)
    for message in as_list(update):
        known = [one.get("id") if isinstance(one, dict) else None for one in messages]
        if not (isinstance(message, dict) and message.get("id") and message["id"] in known):
            messages.append(message)
        elif message.get("role") == "remove":
            del messages[known.index(message["id"])]
        else:
            messages[known.index(message["id"])] = message
    return messages
