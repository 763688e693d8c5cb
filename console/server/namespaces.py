"""The namespaces of subgraphs, as a client expects them.

The runner gives each tool call's subgraphs a range of large numbers. LangGraph counts a node's subgraphs from 0, and
leaves the 0 out.
"""

from collections.abc import Sequence

from console.protocol.keys import SUBGRAPHS_PER_CALL


def plain_namespace(namespace: Sequence[str], known: dict[str, list[str]]) -> list[str]:
    """`known` has the large numbers under each node, in the order in which they appeared. A new one is added."""
    plain = []
    for depth, part in enumerate(namespace):
        if not (part.isdecimal() and int(part) >= SUBGRAPHS_PER_CALL):
            plain.append(part)
            continue
        if part not in (siblings := known.setdefault("|".join(namespace[:depth]), [])):
            siblings.append(part)
        if number := siblings.index(part):
            plain.append(str(number))
    return plain
