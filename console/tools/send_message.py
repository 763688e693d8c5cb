from typing import Annotated, Any

from langchain_core.tools import ToolException, tool
from pydantic import Field

from console.notifications.senders import channels
from console.protocol.values import mask_secrets
from console.tools.settings import channel_named


@tool
def send_message(
    text: Annotated[str, Field(pattern=r"\S", max_length=10_000, description="The message, as plain text.")],
    title: Annotated[str, Field(max_length=150, description="Its subject.")] = "",
    channel: Annotated[str, Field(description="Its name, if there is more than one.")] = "",
) -> dict[str, Any]:
    """Send a message to people, through a mail or chat channel. It cannot be taken back."""
    receiver = channel_named(channel)
    # Sent directly, not as a delivery, whose retries could send it twice.
    outcome = channels.send(receiver, " ".join(mask_secrets(title).split()), mask_secrets(text))
    if outcome.unknown:
        raise ConnectionError(f"{receiver} may or may not have got the message. {outcome.detail}")
    if not outcome.ok:
        raise ToolException(f"{receiver} did not take the message. {outcome.detail}")
    return {"sent_to": receiver.name}
