"""The stated limits on input (docs/reference/api.md and docs/reference/apply.md). Each is far above ordinary use."""

BODY_BYTES = 2 * 1024 * 1024
JSON_DEPTH = 64
JSON_INTEGERS = range(-(2**63), 2**63)  # What a checkpoint can hold.

QUERY_CHARACTERS = 1000  # Of one search or filter on a page.

SOCKET_FRAME_BYTES = 64 * 1024
SOCKET_FRAMES_PER_SECOND = 50

YAML_BYTES = 1024 * 1024
YAML_DEPTH = 32
# These two are counted with aliases expanded.
YAML_VALUES = 50_000
YAML_CHARACTERS = 4 * YAML_BYTES
