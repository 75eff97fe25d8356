"""The model alone, so that it can be named and fetched before there is any data."""

from __future__ import annotations

import threading
from collections.abc import Callable

from threadframe._api.info import ModelInfo
from threadframe._models.selection import choose_model
from threadframe._records import Progress
from threadframe._settings import Settings


class ModelPreloader:
    """While it is open, a local model stays loaded for every Service in the process."""

    def __init__(self, name: str | None, settings: Settings) -> None:
        self._model, self._settings = choose_model(name, settings), settings

    @property
    def model(self) -> ModelInfo:
        model = self._model
        budget = self._settings.budget_tokens or model.default_budget_tokens
        return ModelInfo(model.name, model.on_this_machine, model.notices, budget, "", model.terms)

    def load(self, progress: Callable[[Progress], None], cancel: threading.Event) -> None:
        self._model.load(progress, cancel)

    def close(self) -> None:
        self._model.close()
