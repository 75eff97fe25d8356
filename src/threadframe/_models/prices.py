"""List prices of Gemini models on the paid tier."""

from __future__ import annotations

from datetime import date
from typing import NamedTuple


class Price(NamedTuple):
    """A model's prices, in US dollars for a million tokens."""

    input: float
    cached: float
    output: float


PRICES = {
    "gemini-3.1-pro-preview": Price(2.00, 0.20, 12.00),
    "gemini-3.5-flash": Price(1.50, 0.15, 9.00),
    "gemini-3.5-flash-lite": Price(0.30, 0.03, 2.50),
    "gemini-3.6-flash": Price(0.75, 0.075, 3.75),
    "gemini-3.8-flash": Price(0.75, 0.075, 3.75),
    "gemini-4-carbon": Price(4.00, 0.20, 20.00),
    "gemini-4-hydrogen": Price(1.50, 0.075, 7.50),
    "gemini-4-neon": Price(3.00, 0.15, 15.00),
}
# Announced changes. The new cached price is assumed to stay a tenth of the input price.
LATER_PRICES = {
    "gemini-3.6-flash": (date(2027, 1, 1), Price(1.50, 0.15, 7.50)),
    "gemini-3.8-flash": (date(2027, 1, 1), Price(1.50, 0.15, 7.50)),
}


def cost_usd(
    model: str, input_tokens: int, cached_tokens: int, output_tokens: int, *, on: date
) -> float | None:
    """Returns the cost of one request on a given day, or None when the model's price is unknown."""
    name = model.removeprefix("models/")
    price = PRICES.get(name)
    if price is None:
        return None
    if name in LATER_PRICES:
        first_day, later_price = LATER_PRICES[name]
        if on >= first_day:
            price = later_price
    fresh_tokens = max(input_tokens - cached_tokens, 0)
    return (fresh_tokens * price.input + cached_tokens * price.cached + output_tokens * price.output) / 1e6
