"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable

from console.policy.queues import DEFAULT_CONCURRENCY


def integer_in_range(minimum: int, maximum: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and minimum <= int(text) <= maximum):
            raise ArgumentTypeError(f"{text!r} is not a number from {minimum} to {maximum}")
        return int(text)

    return read


port_number = integer_in_range(0, 65535)


def add_web_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="Address to listen on. Default: 127.0.0.1.")
    parser.add_argument("--port", type=port_number, default=8000, help="Default: 8000.")
    parser.add_argument("--demo", action="store_true", help="Add the reference agents and the demo shop.")


def add_worker_arguments(parser: ArgumentParser) -> None:
    help = f"Tasks to run at once. Default: {DEFAULT_CONCURRENCY}."
    parser.add_argument(
        "--concurrency", type=integer_in_range(1, 5000), default=DEFAULT_CONCURRENCY, help=help
    )
