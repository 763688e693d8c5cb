"""The rows of a comparison as a tree, in which a subgraph, a sub-agent and a branch fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from console.playback.branches import Branch
from console.playback.comparison import Row
from console.playback.tree import Entry

Branches = tuple[Branch | None, ...]  # The left task's and the right task's.


@dataclass(eq=False)
class Line:
    """A row, or the heading of the rows of a branch."""

    number: int
    parent: "Line | None"
    row: Row | None = None
    branches: Branches = ()
    folds: bool = False
    holds_difference: bool = False

    @property
    def ancestors(self) -> Iterator["Line"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def folded(self) -> bool:
        return self.folds and not self.holds_difference


def build_lines(rows: Sequence[Row]) -> list[Line]:
    lines: list[Line] = []
    by_entry: dict[Entry | None, Line] = {}
    headings: dict[Line | None, Line] = {}  # The newest under each line.
    for row in rows:
        parent = by_entry.get(row.entry.parent)
        if parent and row.entry.step.kind == "node":
            parent.folds = True
        if any(branches := (_subgraph_of(row.left), _subgraph_of(row.right))):
            if not (parent in headings and _continues(headings[parent].branches, branches)):
                headings[parent] = Line(len(lines), parent, branches=branches, folds=True)
                lines.append(headings[parent])
            parent = headings[parent]
            parent.branches = tuple(old or new for old, new in zip(parent.branches, branches, strict=True))
        lines.append(line := Line(len(lines), parent, row))
        by_entry |= {entry: line for entry in (row.left, row.right) if entry}
        for outer in line.ancestors if row.differs else ():
            outer.holds_difference = True
    return lines


def hidden_lines(page: Sequence[Line]) -> set[Line]:
    """A line that folds on an earlier page hides nothing here, where nobody could unfold it."""
    folded = {line for line in page if line.folded}
    return {line for line in page if not folded.isdisjoint(line.ancestors)}


def _subgraph_of(entry: Entry | None) -> Branch | None:
    return entry.branch if entry and entry.branch and entry.branch.is_subgraph else None


def _continues(heading: Branches, branches: Branches) -> bool:
    return all(old is new for old, new in zip(heading, branches, strict=True) if old and new)
