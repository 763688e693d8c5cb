"""On PYTHONPATH, this puts a process's clock wrong by CLOCK_SHIFT seconds. libfaketime breaks `time.sleep`."""

import os
import time
from datetime import UTC, datetime
from functools import wraps

from django.utils import timezone

_shift, _time, _time_ns = int(os.environ["CLOCK_SHIFT"]), time.time, time.time_ns

time.time = lambda: _time() + _shift
time.time_ns = lambda: _time_ns() + _shift * 10**9
timezone.now = wraps(timezone.now)(lambda: datetime.fromtimestamp(time.time(), UTC))
