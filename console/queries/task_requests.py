"""What a person asked for, read from the input of a task or a case."""

from typing import Any

from console.policy.attachments import files_in


def user_request(task: Any) -> Any:
    """Return the user's text if the input is one message, and otherwise the input itself."""
    return _request_in(task.input)


def _request_in(given: Any) -> Any:
    match given:
        case {"messages": [{"content": str(text)}], **rest} if not rest:
            return text
        case [{"content": str(text)}]:
            return text
        case {"messages": [{"content": list(blocks)}], **rest} if not rest:
            return _text_beside_files(blocks) or given
    return given


def readable_request(task: Any) -> Any:
    """As `user_request`, but one message is shown as its text beside other keys too. Not for editing."""
    if not (getattr(task, "client", None) or {}).get("has_input", True):
        return task.title
    match given := task.input:
        # A chat front end puts a stand-in result for each open tool call before its user's message.
        case {"messages": [*before, last]} if all(
            isinstance(one, dict) and one.get("type") == "tool" for one in before
        ):
            given = given | {"messages": [last]}
    match request := _request_in(given):
        case {"messages": [{"content": str(text)}]}:
            return request | {"messages": text}
        case {"messages": [{"content": list(blocks)}]} if text := _text_beside_files(blocks):
            return request | {"messages": text}
    return request


def _text_beside_files(blocks: list[Any]) -> str:
    """Return a message's text and the names of its files, or "" if it has anything else."""
    others = [block for block in blocks if not files_in(block)]
    if not all(isinstance(block, dict) and isinstance(block.get("text"), str) for block in others):
        return ""
    names = " ".join(f"[{file.name}]" for file in files_in(blocks))
    return "\n".join([*(block["text"] for block in others), *filter(None, [names])])
