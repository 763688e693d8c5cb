import logging
import re

from console.policy.secrets import mask

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class SafeFormatter(logging.Formatter):
    """Hides secrets, and keeps outside text from posing as a log line or steering a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], mask(super().format(record)))
        return text.replace("\n", "\n    ")
