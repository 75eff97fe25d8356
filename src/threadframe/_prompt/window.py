"""Decides which whole turns stay in the window that the model is sent."""

from __future__ import annotations

from collections.abc import Callable

from threadframe._prompt.turn_text import shrink_turn
from threadframe._turns import JournalEntry

# Each step changes the start of the prompt and so loses the provider's cache. Steps are therefore
# large and rare: shrinking alone must free a quarter of the window, and eviction frees half.
_SHARE_AFTER_SHRINKING = 0.75
_SHARE_AFTER_EVICTING = 0.5
_TURNS_KEPT_WHOLE = 2


def fit_window(
    turns: list[JournalEntry], tokens: int, cost: Callable[[JournalEntry], int], *, rotate: bool = False
) -> tuple[list[JournalEntry], int]:
    """Returns the turns that fit in `tokens`, and the number of the last turn that it shrank, or 0.

    A window that fits is left as it is. Otherwise old results are shrunk, and then old turns are evicted.
    With `rotate`, an eviction takes them all.
    """
    if not turns or sum(map(cost, turns)) <= tokens:
        return turns, 0
    whole = _TURNS_KEPT_WHOLE
    while whole and sum(map(cost, turns[-whole:])) > tokens * _SHARE_AFTER_EVICTING:
        whole -= 1
    split = max(0, len(turns) - whole)
    kept = [*map(shrink_turn, turns[:split]), *turns[split:]]
    shrunk_through = turns[split - 1].number if split else 0
    total = sum(map(cost, kept))
    if total <= tokens * _SHARE_AFTER_SHRINKING:
        return kept, shrunk_through
    if rotate:
        return [], 0
    while len(kept) > 1 and total > tokens * _SHARE_AFTER_EVICTING:
        total -= cost(kept.pop(0))
    # The newest turn is what "that one" points at, so it goes only if it cannot fit at all.
    if total > tokens:
        return [], shrunk_through
    return kept, shrunk_through
