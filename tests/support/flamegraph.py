"""Reads flame graphs as a client does: parents are rebuilt from the offsets alone, and the geometry is checked."""

from typing import NamedTuple


class Node(NamedTuple):
    total: int
    self: int


def nodes(graph: dict, side=None) -> dict[tuple[str, ...], Node]:
    """Every node by its path; the root is (). `graph` is a FlameGraph or a flamebearer, or with `side` a diff."""
    width, column = {None: (4, 0), "left": (7, 0), "right": (7, 3)}[side]
    found = {}
    above = []
    for depth, level in enumerate(graph["levels"]):
        values = [int(value) for value in (level["values"] if isinstance(level, dict) else level)]
        assert len(values) % width == 0
        parents = iter(above)
        parent, first, limit = (), 0, 0
        above, x = [], 0
        for at in range(0, len(values), width):
            gap, total, own = values[at + column : at + column + 3]
            assert gap >= 0 and 0 <= own <= total
            x += gap
            if total or not depth:  # a diff has empty nodes for what only the other side holds
                while depth and x >= limit:
                    parent, first, limit = next(parents)
                assert not depth or (first <= x and x + total <= limit), f"a child of {parent} sticks out of it"
                path = (*parent, graph["names"][values[at + width - 1]]) if depth else ()
                assert path not in found, f"{path} appears twice"
                found[path] = Node(total, own)
                above.append((path, x + own, x + total))
            x += total
    assert sum(node.self for node in found.values()) == found[()].total, "self values do not add up to the total"
    return found


def stacks(graph: dict, side=None) -> dict[str, int]:
    """{"root;leaf": self value} for the nodes that have one."""
    return {";".join(path): node.self for path, node in nodes(graph, side).items() if node.self}
