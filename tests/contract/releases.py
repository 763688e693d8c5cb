"""The sets of releases that the gates are tested on, and the features that each set lacks."""

from dataclasses import dataclass

DELTAS, PER_CALL, SCHEMAS = "DeltaChannel", "interrupt_mode", "response_schema"
ERROR_HANDLERS, EVENTS = "error_handler for nodes", "stream of model events"

# The graphs and the tests that need each of them.
NEEDED_BY = {
    DELTAS: [
        "keeps_deltas",
        "test_a_graphs_own_types_and_delta_channels_are_read_as_plain_data",
        "test_parallel_updates_of_a_delta_channel_keep_their_order_after_a_pause",
    ],
    PER_CALL: ["per_call"],
    SCHEMAS: ["test_an_answer_must_fit_the_response_schema"],
    ERROR_HANDLERS: ["error_handler"],
    EVENTS: ["event_stream", "async_event_stream"],
}


@dataclass(frozen=True)
class Release:
    version: str  # Of LangGraph. It names a file in locks/.
    python: str
    mode: str
    lacks: tuple[str, ...] = ()

    def lacks_for(self, test):
        used = [test.originalname, *test.callspec.params.values()]
        return next((each for each in self.lacks if any(name in used for name in NEEDED_BY[each])), None)


RELEASES = [
    Release("1.0.0", "3.11", "embedded", (DELTAS, PER_CALL, SCHEMAS, ERROR_HANDLERS, EVENTS)),
    Release("1.0", "3.11", "production", (DELTAS, PER_CALL, SCHEMAS, ERROR_HANDLERS)),
    Release("1.1", "3.12", "embedded", (DELTAS, PER_CALL, SCHEMAS, ERROR_HANDLERS)),
    Release("1.2", "3.13", "production", (PER_CALL, SCHEMAS)),
    Release("1.3", "3.13", "embedded"),
]
