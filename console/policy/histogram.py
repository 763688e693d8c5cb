"""Durations in buckets that grow by 10%, so that periods can be added and still give percentiles."""

import math
from collections.abc import Mapping

_GROWTH = 1.1
_MIN_SECONDS = 0.001


def bucket_of(seconds: float) -> str:
    """Return the bucket's index as a string, since it is a JSON key."""
    return str(round(math.log(max(seconds, _MIN_SECONDS), _GROWTH)))


def percentile(counts: Mapping[str, int], share: float) -> float | None:
    """Return the duration that `share` of the samples do not exceed, to within 5%."""
    left = share * sum(counts.values())
    for bucket in sorted(counts, key=int):
        left -= counts[bucket]
        if left <= 0:
            return float(f"{_GROWTH ** int(bucket):.4g}")
    return None


def count_up_to(counts: Mapping[str, int], seconds: float) -> int:
    last = int(bucket_of(seconds))
    return sum(count for bucket, count in counts.items() if int(bucket) <= last)
