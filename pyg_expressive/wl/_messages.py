"""Runs a test that is given as messages: an item tells those whose new colour depends on its own.

The items are nodes, pairs or near tuples. In a plain round all of them send. Run until stable, only
the smaller parts of the classes that have just split do, as for 1-WL, so that an item sends a
logarithmic number of times however many rounds there are.

The items fall into *blocks*, those that messages connect. A stable colour of these tests knows the
set of colours in its block and their proportions, but not the block's size nor other blocks: two
long cycles have the same colours. So a name depends on nothing else. Each block starts as a class
of its own, and choices compare only sizes within a class.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pyg_expressive._jit import kernel
from pyg_expressive.wl._hashing import Hashes, Indices, combine, combine_each, table_size
from pyg_expressive.wl._partition import (
    _CLASS,
    _INBOX,
    _LISTENER,
    _LISTENS,
    _NAME,
    _NODE,
    _POSITION,
    _SIZE,
    _split,
)
from pyg_expressive.wl._threads import pieces

# The peak of `stable_item_colors`, with the rule's types and blocks.
BYTES_PER_ITEM = 176
# A fifth column beside the partition's four: the colour with which the item last sent.
_COLOR = 4


class Rule(NamedTuple):
    """One test on one graph."""

    types: Hashes  # The items' first colours.
    blocks: Indices  # Equal for the items of a block.
    send: Callable[..., int]  # send(*arguments, senders, items, heard, count) returns the count.
    arguments: tuple[Any, ...]
    steps_each: int  # About what one sender costs.


@kernel
def color_of(items: Indices, item: int) -> np.uint64:
    return np.uint64(items[item, _COLOR])


@kernel
def tell(items: Indices, heard: Indices, count: int, target: int, message: np.uint64) -> int:
    """Delivers a message, and returns the new number of items that are listed in ``heard``."""
    items[target, _INBOX] = np.int64(np.uint64(items[target, _INBOX]) + message)
    if items[target, _LISTENS]:
        return count
    items[target, _LISTENS] = 1
    heard[count, _LISTENER] = target
    return count + 1


def _send(rule: Rule, senders: Indices, items: Indices, heard: Indices) -> int:
    count = 0
    for start, stop in pieces(senders.size, rule.steps_each):
        count = rule.send(*rule.arguments, senders[start:stop], items, heard, count)
    return count


def _plain_round(rule: Rule, items: Indices) -> Hashes:
    items[:, _INBOX], items[:, _LISTENS] = 0, 1
    _send(rule, np.arange(len(items)), items, np.empty((0, 4), np.int64))
    return combine_each(*(items[:, column].astype(np.uint64) for column in (_COLOR, _INBOX)))


def item_colors_by_round(rule: Rule) -> Iterator[Hashes]:
    """Yields the colours of rounds 0, 1, … without end."""
    colors, items = rule.types, np.empty((rule.types.size, 5), np.int64)
    while True:
        yield colors
        items[:, _COLOR] = colors.view(np.int64)
        colors = _plain_round(rule, items)


@kernel
def _recolor(
    round_: int, classes: Indices, items: Indices, places: Indices, members: Indices
) -> int:
    """Gives ``classes`` new colours, and lists their members. A largest part keeps the old one."""
    count = 0
    for start in classes:
        color = np.int64(combine(np.uint64(places[start, _NAME]), np.uint64(round_)))
        for position in range(start, start + places[start, _SIZE]):
            members[count] = places[position, _NODE]
            items[members[count], _COLOR] = color
            count += 1
    return count


def _refine_blocks(rule: Rule) -> tuple[Indices, int]:
    """Returns the items with their stable classes and colours, and the rounds that were run."""
    size = rule.types.size
    items = np.zeros((size, 5), np.int64)
    places, heard = np.zeros((2, size, 4), np.int64)
    block_sizes = np.bincount(rule.blocks)
    starts = block_sizes.cumsum() - block_sizes
    places[starts[block_sizes > 0], _SIZE] = block_sizes[block_sizes > 0]
    items[:, _CLASS] = starts[rule.blocks]
    del block_sizes, starts
    places[:, _NODE] = np.argsort(rule.blocks, kind="stable")
    items[places[:, _NODE], _POSITION] = heard[:, _LISTENER] = np.arange(size)
    items[:, _INBOX] = rule.types.view(np.int64)
    classes, senders = np.empty((2, size), np.int64)
    scratch = np.empty(size, np.uint64), np.empty(table_size(size), np.int64), classes

    # Round 0 splits the blocks by type. Nobody has heard anything yet, so this once all send.
    _split(0, items, places, heard, *scratch)
    count = _recolor(0, np.flatnonzero(places[:, _SIZE]), items, places, senders)
    rounds = 0
    while count > 0:
        rounds += 1
        senders[:count].sort()  # Consecutive items have their targets close together in memory.
        num_listeners = _send(rule, senders[:count], items, heard)
        num_classes = _split(rounds, items, places, heard[:num_listeners], *scratch)
        count = _recolor(rounds, classes[:num_classes], items, places, senders)
    return items, rounds


def stable_item_colors(rule: Rule) -> tuple[Hashes, int]:
    """Returns colours that compare across graphs, and the rounds that were run."""
    if rule.types.size == 0:
        return rule.types, 0
    items, rounds = _refine_blocks(rule)
    # One plain round on top of the names records how the classes are joined.
    colors = _plain_round(rule, items)
    # Each block stops at its own round, so a colour means something only with the others there.
    one_of_each = items[:, _CLASS] == items[:, _POSITION]
    block_hashes = np.zeros(rule.blocks.max() + 1, np.uint64)
    np.add.at(block_hashes, rule.blocks[one_of_each], colors[one_of_each])
    return combine_each(colors, block_hashes[rule.blocks]), rounds
