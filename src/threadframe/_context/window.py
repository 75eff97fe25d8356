"""Decide which whole turns stay in the window."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from threadframe._context.turns import Messages, number_of, shrink

# Each step changes the start of the prompt and so loses the provider's cache. Steps are therefore
# large and rare: shrinking alone must free a quarter of the room, and eviction frees half.
_AFTER_SHRINKING = 0.75
_AFTER_EVICTING = 0.5
_TURNS_KEPT_WHOLE = 2


@dataclass(frozen=True)
class Window:
    turns: list[Messages]
    shrunk_through: int = 0
    """The last turn whose results this step shrank."""


def fit(turns: list[Messages], room: int, cost: Callable[[Messages], int], *, rotate: bool = False) -> Window:
    """Leaves a window that fits as it is; otherwise shrinks old results, and then evicts old turns."""
    if not turns or sum(map(cost, turns)) <= room:
        return Window(turns)
    whole = _TURNS_KEPT_WHOLE
    while whole and sum(map(cost, turns[-whole:])) > room * _AFTER_EVICTING:
        whole -= 1
    split = max(0, len(turns) - whole)
    kept = [*map(shrink, turns[:split]), *turns[split:]]
    shrunk_through = number_of(turns[split - 1]) if split else 0
    total = sum(map(cost, kept))
    if total <= room * _AFTER_SHRINKING:
        return Window(kept, shrunk_through)
    if rotate:
        return Window([])
    # The newest turn is what "that one" points at, so it goes only if it cannot fit at all.
    while kept and total > (room * _AFTER_EVICTING if len(kept) > 1 else room):
        total -= cost(kept.pop(0))
    return Window(kept, shrunk_through)
