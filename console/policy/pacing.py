"""Spreads calls evenly under a limit per minute: each advances a clock by its share of the minute."""

# The provider counts a request when it arrives, a little after we do, so we stay just under its limit.
HEADROOM = 0.95
# A call that starts this late does not push the next one back, or our own delays would waste the limit.
SLACK_SECONDS = 0.25
# A provider forgets what is over a minute old. This also bounds the harm of a limit that was set far too low.
MAX_WAIT_SECONDS = 60 / HEADROOM


def seconds_for(amount: float, per_minute: int | None) -> float:
    return amount * 60 / (per_minute * HEADROOM) if per_minute else 0


def advance_clock(clock: float, now: float, amount: float, per_minute: int | None) -> float:
    return max(clock, now - SLACK_SECONDS) + min(seconds_for(amount, per_minute), MAX_WAIT_SECONDS)
