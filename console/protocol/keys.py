"""Keys in a graph's config, a tool's metadata or schema, and a checkpoint, that both sides know."""

# In a subgraph's config metadata: the name of the agent whose tool rules and level govern it.
MEMBER = "agentops_member"
# In a tool's metadata: [server, name]. Such a tool loses its class when its schema or description changes.
REMOTE = "agentops_remote"
# In a tool's metadata: the columns that its rule starts with.
INITIAL_RULE = "agentops_first_rule"
# In a tool's metadata: its result depends on whose task calls it, so it is never cached.
PERSONAL = "agentops_personal"
# In the metadata of the console's own chat models: the name of their provider.
PROVIDER = "agentops_provider"
# In `configurable`: the running task's `TaskContext`.
TASK_CONTEXT = "agentops_task"

# In an MCP tool's schema, so that its rule applies to that server's tool and no other.
MCP_SOURCE_KEY = "x-mcp"
# In a property's schema: the name of the function that makes its default. Without a `default` beside it, the
# value is not known until the tool runs.
DEFAULT_FACTORY_KEY = "x-default-factory"

# A long history is stored as `{DIGESTS_KEY: [digest, ...]}`. Its messages are the pending writes of a checkpoint
# that does not exist and sorts before all others, so whatever copies or deletes a thread's rows takes them along.
DIGESTS_KEY = "__agentops_messages__"
MESSAGES_CHECKPOINT_ID = "0"
# A digest may also stand for a stored write of this type, which holds more digests, separated by spaces.
DIGESTS_TYPE = "agentops_digests"

# The first position of the questions that a node asks by raising `NodeInterrupt`. No `interrupt()` reaches it.
RAISED_POSITION = 1_000_002

# The size of the range from which a tool call's subgraphs take the numbers that end their namespaces.
SUBGRAPHS_PER_CALL = 10_000
