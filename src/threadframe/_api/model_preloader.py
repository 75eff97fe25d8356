"""Opens the model alone, so that it can be named and downloaded before there is any data."""

from __future__ import annotations

import threading
from collections.abc import Callable

from threadframe._api.info import ModelInfo
from threadframe._models.choice import ModelChoice
from threadframe._models.selection import choose_model
from threadframe._models.selection import has_gemini_account as has_gemini_account
from threadframe._records import Progress
from threadframe._settings import Settings


class ModelPreloader:
    """Holds a model open. A local one then stays loaded for every `Service` in the process."""

    def __init__(self, source: str | ModelChoice | None, settings: Settings) -> None:
        self.source = source
        """What gives a `Service` the same model."""
        self._model = choose_model(source, settings)
        self._settings = settings

    @property
    def model(self) -> ModelInfo:
        """What a front end may say of the model."""
        model = self._model
        budget = self._settings.budget_tokens or model.default_budget_tokens
        return ModelInfo(model.name, model.on_this_machine, model.notices, budget, "", model.terms)

    def load(self, progress: Callable[[Progress], None], cancel: threading.Event) -> None:
        """Downloads and loads the model, if it is a local one."""
        self._model.load(progress, cancel)

    def close(self) -> None:
        """Releases the model."""
        self._model.close()
