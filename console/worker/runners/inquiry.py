"""One inquiry on a runner. It may read the checkpoints of its thread, and nothing else."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from console.protocol import messages
from console.protocol.doubt import describe_error
from console.protocol.messages import Answer, Inquiry, Message
from console.queries.large_values import exact_value
from console.worker import read_pool
from console.worker.loop import worker_loop
from console.worker.storage.checkpoints import CheckpointReads, with_saver

T = TypeVar("T")


class OpenInquiry(CheckpointReads):
    def __init__(self, inquiry: Inquiry, send: Callable[[Message, int], None]) -> None:
        self._inquiry, self._send = inquiry, send
        self.answer: asyncio.Future[Answer] = worker_loop().create_future()
        self._replies: set[asyncio.Task[None]] = set()
        self._handlers: dict[type[Message], Callable[[Any], Awaitable[Message]]] = {
            messages.GetCheckpoint: self.get,
            messages.ListCheckpoints: self.search,
            messages.GetChannelHistories: self.channel_histories,
            messages.GetMessages: self.stored_messages,
            messages.GetValue: self._large_value,
        }

    def receive(self, message: Message, request: int) -> None:
        if isinstance(message, Answer):
            return self.end(message)
        self._replies.add(reply := worker_loop().create_task(self._reply(message, request)))
        reply.add_done_callback(self._replies.discard)

    def end(self, answer: Answer) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)

    async def _reply(self, message: Message, request: int) -> None:
        try:
            reply = await self._handlers[type(message)](message)
        except Exception as error:
            reply = messages.Refused(describe_error(error))
        if request:
            self._send(reply, request)

    async def _large_value(self, request: messages.GetValue) -> messages.ValueContent:
        threads = [self._inquiry.thread]
        return messages.ValueContent(await read_pool.call(lambda: exact_value(request.digest, threads)))

    def _thread(self, named: str) -> str:
        if not named or named != self._inquiry.thread:
            raise ValueError("An inquiry may read only its own thread.")
        return named

    async def _read(self, thread: str, query: Callable[[Any], T]) -> T:
        return await read_pool.call(lambda: with_saver(query))
