"""The page's model: which one it is, how far it has loaded, and changing it."""

from __future__ import annotations

import threading
from concurrent.futures import wait
from dataclasses import asdict
from typing import Any

from threadframe._api.model_preloader import ModelPreloader, has_gemini_account
from threadframe._api.saved_model import ModelChoice, SavedModel
from threadframe._background import POLL_SECONDS, raise_if_cancelled, start_in_background
from threadframe._errors import AnalystError
from threadframe._notices.notice import Language, Notice
from threadframe._records import Progress
from threadframe._settings import Settings, read_env_setting


class LoadingModel:
    """One model, which loads in the background. With no `preloader`, it stands for having no model."""

    def __init__(self, preloader: ModelPreloader | None = None, error: Notice | None = None) -> None:
        self.preloader = preloader
        self.error = error
        self.progress: Progress | None = None
        self._cancel = threading.Event()
        self.loading = start_in_background("loader", self._load)
        """Done once the model has loaded, or failed to."""

    def close(self) -> None:
        """Cancels the loading, and releases the model once that has stopped."""
        self._cancel.set()
        if preloader := self.preloader:
            self.loading.add_done_callback(lambda _: preloader.close())

    def _load(self) -> None:
        try:
            if self.preloader:
                self.preloader.load(self._set_progress, self._cancel)
        except AnalystError as error:
            self.error = error.notice

    def _set_progress(self, progress: Progress) -> None:
        self.progress = progress


class ModelState:
    """The model in use, and the saved choice.

    It starts with the model that was named, or else the saved one, or else Gemini if the environment has
    its key. Otherwise there is none, so that nothing is downloaded unasked.
    """

    def __init__(self, name: str | None, settings: Settings) -> None:
        self.saved = SavedModel(settings.home)
        self._settings = settings
        self._lock = threading.Lock()
        self._start(name or read_env_setting("model"))

    @property
    def budget_tokens(self) -> int | None:
        """The most tokens that a request may have, if there is a model."""
        preloader = self.current.preloader
        return preloader.model.budget_tokens if preloader else None

    def choose(self, choice: ModelChoice) -> None:
        """Changes the model, and saves the choice. If it cannot be used, nothing changes."""
        with self._lock:
            preloader = ModelPreloader(self.saved.with_key(choice), self._settings)
            self.saved.save(choice)
            self._replace(LoadingModel(preloader))

    def cancel(self) -> None:
        """Gives up a model that is still loading. The next start does not take its download up again."""
        with self._lock:
            if self.current.loading.done():
                return
            if self._choice_in_use():
                self.saved.forget_choice()
            self._replace(LoadingModel())

    def forget_key(self) -> None:
        """Removes the key, and stops using the model that it was for."""
        with self._lock:
            choice = self._choice_in_use()
            if choice and choice.account == self.saved.key_account:
                self._replace(LoadingModel())
                self.saved.forget_choice()
            self.saved.forget_key()

    def wait_until_loaded(self, cancel: threading.Event) -> LoadingModel:
        """Returns the model in use once it has loaded, or failed to."""
        while not wait([(current := self.current).loading], POLL_SECONDS).done:
            raise_if_cancelled(cancel)
        return current

    def close(self) -> None:
        self.current.close()

    def as_json(self, language: Language = "en") -> dict[str, Any]:
        """Returns what the page shows of the model."""
        current = self.current
        model = current.preloader and current.preloader.model
        choice = self._choice_in_use()
        progress = None if current.loading.done() else current.progress
        return {
            "name": model and model.name,
            "address": choice and choice.address,
            "local": model and model.on_this_machine,
            "may_train": bool(model and model.terms),
            "notices": [notice.text(language) for notice in model.notices] if model else [],
            "error": current.error.text(language) if current.error else "",
            "progress": progress and asdict(progress),
            "key_place": choice and choice.account == self.saved.key_account and self.saved.key_place,
        }

    def _start(self, name: str | None) -> None:
        choice = self.saved.choice
        try:
            preloader = None
            if choice and not name:
                preloader = ModelPreloader(self.saved.with_key(choice), self._settings)
            elif name or has_gemini_account():
                preloader = ModelPreloader(name, self._settings)
            self.current = LoadingModel(preloader)
        except AnalystError as error:
            self.current = LoadingModel(error=error.notice)

    def _choice_in_use(self) -> ModelChoice | None:
        preloader = self.current.preloader
        return preloader.source if preloader and isinstance(preloader.source, ModelChoice) else None

    def _replace(self, model: LoadingModel) -> None:
        replaced, self.current = self.current, model
        replaced.close()
