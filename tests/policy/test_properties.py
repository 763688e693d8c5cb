import json
import ssl
from functools import reduce
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from console.policy import loops, pacing, questions, retries
from console.policy.levels import Level, Risk, Verdict, stricter, verdict
from console.policy.roles import Role, Verb, allows
from console.protocol import secrets
from console.protocol.doubt import leaves_doubt
from console.protocol.values import digest, sanitize_text, sanitize_value, to_masked_json
from tests.harness.seeded import SEEDED

quick = settings(SEEDED, max_examples=60)
levels, risks = st.sampled_from(Level), st.sampled_from(Risk)
odd_text = st.text("a\u00e9 \x00\ud800\udfff\U0001f600", max_size=6)
LAXEST_FIRST = [Verdict.RUN, Verdict.ASK, Verdict.REFUSE, Verdict.HOLD]


def nested(leaves, keys=odd_text):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


json_values = nested(st.none() | st.booleans() | st.integers() | odd_text)
any_values = nested(
    odd_text
    | st.floats()
    | st.binary(max_size=4)
    | st.datetimes()
    | st.decimals()
    | st.frozensets(odd_text, max_size=2)
)


@quick
@given(levels, st.just("") | levels, risks)
def test_two_levels_together_allow_only_what_each_allows(overall, own, risk):
    each = [verdict(level, risk) for level in (overall, own) if level]
    assert verdict(stricter(overall, own), risk) == max(each, key=LAXEST_FIRST.index)


@quick
@given(levels, risks)
def test_only_reads_and_writes_at_l3_run_unasked(level, risk):
    unasked = (level, risk) in [("L3", "read"), ("L3", "write"), ("L2", "read")]
    assert (verdict(level, risk) == Verdict.RUN) == unasked
    assert (verdict(level, risk) == Verdict.HOLD) == (level == "L1")


@quick
@given(st.sets(st.sampled_from([*Role, "guest"])), st.sampled_from(Verb))
def test_roles_grant_together_only_what_one_of_them_grants_and_admin_has_it_all(roles, verb):
    assert allows(roles, verb) == any(allows([role], verb) for role in roles - {"guest"})
    assert allows({*roles, Role.ADMIN}, verb)


@quick
@given(st.lists(st.sampled_from("xyz")), st.integers(1, loops.MAX_CYCLE_LENGTH))
def test_a_cycle_is_warned_in_its_third_round_and_stopped_in_its_fourth(before, period):
    calls = [*before, "|", *"abcd"[:period] * 4]
    judged = [loops.detect_loop(calls[: len(before) + 2 + n]) for n in range(3 * period + 1)]
    assert judged == [loops.Loop.NONE] * (3 * period - 1) + [loops.Loop.WARN, loops.Loop.STOP]


@quick
@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=8), st.integers(1, 6))
def test_the_loop_guard_needs_no_more_than_its_memory(cycle, rounds):
    assert loops.detect_loop(cycle * rounds) == loops.detect_loop((cycle * rounds)[-loops.HISTORY_LENGTH :])


@quick
@given(st.sampled_from(retries.Fault), st.floats(0, 3600), st.booleans(), st.floats(0, 1))
def test_retries_end_and_never_come_before_the_provider_allows(fault, retry_after, final, jitter):
    failure = retries.Failure(fault, retry_after=retry_after, final=final)
    delays = [retries.delay(failure, tries, jitter) for tries in range(1, 9)]
    made = delays[: delays.index(None)]
    assert set(delays[len(made) :]) == {None}
    assert not (made and (final or fault.name in ("BILLING", "AUTHENTICATION")))
    assert made == sorted(made)
    assert fault == retries.Fault.MALFORMED or all(delay >= retry_after for delay in made)


@quick
@given(st.integers(1, 100), st.lists(st.floats(0, 30), min_size=1, max_size=5))
def test_paced_calls_never_exceed_the_limit_in_any_minute(limit, pauses):
    clock, now, starts = 0, 0, []
    for pause in pauses:
        now += pause
        for _ in range(limit):
            starts.append(now := max(now, clock))
            clock = pacing.advance_clock(clock, now, 1, limit)
    assert all(later - first >= 60 for first, later in zip(starts, starts[limit:], strict=False))


@quick
@given(any_values)
def test_any_value_can_be_shown_as_json_that_a_database_takes(value):
    text = json.dumps(to_masked_json(value), allow_nan=False, ensure_ascii=False)
    assert b"\\u0000" not in text.encode()
    assert to_masked_json(json.loads(text)) == to_masked_json(value)


@quick
@given(json_values)
def test_scrubbing_is_done_once_and_does_not_rename_a_call(value):
    clean = sanitize_value(value)
    assert sanitize_value(clean) is clean
    assert json.loads(json.dumps(clean, ensure_ascii=False).encode()) == clean
    assert digest(clean) == digest(value)


@quick
@given(st.dictionaries(st.text("abc", max_size=2), json_values, max_size=3), json_values)
def test_a_calls_name_follows_its_arguments_and_not_their_order(args, other):
    assert digest(args) == digest(dict(reversed(args.items())))
    same = json.dumps(sanitize_value(args), sort_keys=True) == json.dumps(
        sanitize_value(other), sort_keys=True
    )
    assert (digest(args) == digest(other)) == same


@quick
@given(odd_text)
def test_only_what_cannot_be_stored_is_replaced(text):
    assert [*sanitize_text(text)] == ["\ufffd" if each in "\x00\ud800\udfff" else each for each in text]


@quick
@given(st.text("ab", min_size=12, max_size=14), st.text("ab ", max_size=8), st.text("ab ", max_size=8))
def test_streamed_text_never_shows_a_secret_nor_takes_back_what_it_showed(secret, before, after):
    with mock.patch.multiple(secrets, _known=()):
        secrets.register_secrets(secret)
        text = before + secret + after
        whole = secrets.mask(text)
        assert secret not in whole
        assert all(whole.startswith(secrets.mask_partial(text[:n])) for n in range(len(text) + 1))


@quick
@given(st.lists(st.booleans(), max_size=4), st.sampled_from([TimeoutError, ConnectionResetError, KeyError]))
def test_wrapping_an_error_neither_hides_nor_makes_doubt(wrappings, kind):
    def wrap(error, in_group):
        outer = ExceptionGroup("", [ValueError(), error]) if in_group else RuntimeError()
        outer.__cause__ = None if in_group else error
        return outer

    assert leaves_doubt(reduce(wrap, wrappings, kind())) == (kind is not KeyError)


def test_a_broken_tls_connection_leaves_doubt_and_a_refused_certificate_does_not():
    assert (leaves_doubt(ssl.SSLEOFError()), leaves_doubt(ssl.SSLCertVerificationError())) == (True, False)


_WORDS = [
    "type",
    "name",
    "args",
    "action_requests",
    "review_configs",
    "allowed_decisions",
    "action_request",
    "config",
]


@quick
@given(nested(st.none() | st.sampled_from(["tool_approval", "approve", {}, []]), st.sampled_from(_WORDS)))
def test_any_interrupt_becomes_approvals_that_a_person_can_decide(value):
    question = questions.parse_interrupt(value)
    assert question.requests
    assert all(
        approval.decisions and set(approval.decisions) <= set(questions.Decision)
        for approval in question.requests
    )
