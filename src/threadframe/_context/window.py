"""Decide which whole turns stay in the window."""

from __future__ import annotations

from collections.abc import Callable

from threadframe._context.turns import shrink
from threadframe._turns import Entry

# Each step changes the start of the prompt and so loses the provider's cache. Steps are therefore
# large and rare: shrinking alone must free a quarter of the room, and eviction frees half.
_AFTER_SHRINKING = 0.75
_AFTER_EVICTING = 0.5
_TURNS_KEPT_WHOLE = 2


def fit(
    turns: list[Entry], room: int, cost: Callable[[Entry], int], *, rotate: bool = False
) -> tuple[list[Entry], int]:
    """Leaves a window that fits as it is; otherwise shrinks old results, and then evicts old turns.

    Also returns the last turn whose results this shrank.
    """
    if not turns or sum(map(cost, turns)) <= room:
        return turns, 0
    whole = _TURNS_KEPT_WHOLE
    while whole and sum(map(cost, turns[-whole:])) > room * _AFTER_EVICTING:
        whole -= 1
    split = max(0, len(turns) - whole)
    kept = [*map(shrink, turns[:split]), *turns[split:]]
    shrunk_through = turns[split - 1].number if split else 0
    total = sum(map(cost, kept))
    if total <= room * _AFTER_SHRINKING:
        return kept, shrunk_through
    if rotate:
        return [], 0
    # The newest turn is what "that one" points at, so it goes only if it cannot fit at all.
    while kept and total > (room * _AFTER_EVICTING if len(kept) > 1 else room):
        total -= cost(kept.pop(0))
    return kept, shrunk_through
