"""The open thread and its Service, which loads in the background so that the user can type meanwhile."""

from __future__ import annotations

import shlex
import threading
from concurrent.futures import wait
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

from threadframe._api.archive import Archive
from threadframe._background import POLL_SECONDS, start_in_background
from threadframe._errors import AnalystError
from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.screen import Screen
from threadframe._frontends.thread_plan import CliOptions, ThreadPlan, make_plan
from threadframe._keys import ThreadKey
from threadframe._notices import interface
from threadframe._notices.notice import Notice
from threadframe._records import ModelCalled, Progress

if TYPE_CHECKING:
    from threadframe._api.info import Catalog
    from threadframe._api.service import Service

LOADER_THREAD_NAME = "threadframe-loader"
_STOP_SECONDS = 2


class TerminalSession:
    """The open thread and its service.

    These load in another thread, which never prints. It leaves its progress or failure here, for the main
    thread to show.
    """

    service: Service
    plan: ThreadPlan
    key: ThreadKey

    def __init__(self, flags: CliOptions, screen: Screen) -> None:
        # A mistyped setting is refused before anything slow begins.
        flags.settings()
        self.flags = flags
        self.screen = screen
        self.requests: list[ModelCalled] = []
        """What the last question sent. It is kept nowhere else."""
        self.next_page: tuple[str, int] | None = None
        """The result and the position from which /show continues when it has no argument."""
        self.opened = threading.Event()
        """Set once the data is read."""
        self.ready = threading.Event()
        """Set once the model can answer too."""
        self.progress: Progress | None = None
        self.failure: BaseException | None = None
        self._named_model = ""
        self._stopping = threading.Event()
        self._loader = start_in_background("loader", self._load)

    @property
    def archive(self) -> Archive:
        return self.service.archive

    @property
    def catalog(self) -> Catalog:
        return self.service.catalog()

    @property
    def status(self) -> Progress | None:
        """What the loading is doing, or None once it is done."""
        if self.ready.is_set():
            return None
        stage = interface.STARTING_MODEL() if self.opened.is_set() else interface.READING_DATA()
        return self.progress or Progress(self.screen.err.text(stage))

    def announce_model_name(self) -> str:
        """Returns the model's name, and remembers that the user has been told it."""
        self._named_model = self.service.model.name
        return self._named_model

    @property
    def model_changed(self) -> bool:
        """Whether the model is not the one that was named, as a local one may turn out once loaded."""
        return self._named_model not in ("", self.service.model.name)

    def warn_of_fallback(self) -> None:
        """Tells the user, once, if another model answers than the one that was named."""
        if self.model_changed:
            wanted = self._named_model
            self.screen.warn(interface.MODEL_NOT_FETCHED(wanted=wanted, model=self.announce_model_name()))

    def reopening_flags(self) -> str:
        """Returns the flags with which `threadframe chat` opens this thread again."""
        options = {"--thread": self.key.thread_id, "--user": self.key.user_id, "--model": self.flags.model}
        words = []
        for flag, value in options.items():
            if value is not None:
                words += [flag, value]
        return shlex.join(words)

    def wait(self, stage: threading.Event) -> None:
        """Waits for `opened` or `ready`. Ctrl-C ends the wait, and the loading goes on."""
        if not stage.is_set():
            with show_spinner(self.screen, interface.STARTING()) as activity:
                while not stage.wait(POLL_SECONDS) and not self._loader.done():
                    if progress := self.progress:
                        activity.report(progress)
                    elif status := self.status:
                        activity.set_status(status.message)
        if self.failure:
            raise self.failure

    def switch_plan(self, plan: ThreadPlan) -> None:
        """Goes to another thread, or other data. If that cannot be opened, nothing changes."""
        from threadframe._api.service import Service

        if plan.settings != self.plan.settings:
            self.wait(self.ready)
            with show_spinner(self.screen, interface.READING_DATA()) as activity:
                service = Service(
                    plan.data, self.flags.model, (), plan.settings, activity.report, one_person=True
                )
                try:
                    service.warm(activity.report)
                except BaseException:
                    service.close()
                    raise
                previous = self.service
                self.service = service
                self.plan = plan
                self.switch_thread(plan.key)
                previous.close(chat_ended=True)
        else:
            with show_spinner(self.screen, interface.READING_DATA()) as activity:
                self.service.use(plan.data, activity.report)
                self.plan = plan
                self.switch_thread(plan.key)

    def require_turn(self, error: Notice) -> None:
        """Raises `error` if the thread has no turn yet."""
        if not self.archive.turn_count(self.key):
            raise AnalystError(error)

    def switch_thread(self, key: ThreadKey) -> None:
        """Goes to another thread on the same data."""
        if key != self.key:
            self.key = key
            self.requests = []
            self.next_page = None

    def close(self, *, chat_ended: bool) -> None:
        """Closes the service. One that is still loading is closed by the loader, or ends with the process."""
        self._stopping.set()
        if self.opened.is_set() and wait([self._loader], _STOP_SECONDS).done:
            noting = show_spinner(self.screen, "Looking for notes to keep (Ctrl-C skips)")
            with noting if chat_ended else nullcontext():
                self.service.close(chat_ended=chat_ended)

    def _load(self) -> None:
        try:
            from threadframe._api.service import Service

            with closing(Archive(self.flags.settings())) as archive:
                self.plan = make_plan(self.flags, archive)
            self.key = self.plan.key
            self.service = Service(
                self.plan.data, self.flags.model, (), self.plan.settings, self._report, one_person=True
            )
            self.progress = None
            self.opened.set()
            self.service.warm(self._report, self._stopping, self.key)
            self.ready.set()
        except BaseException as error:
            self.failure = error
        if self._stopping.is_set() and self.opened.is_set():
            self.service.close(chat_ended=False)

    def _report(self, progress: Progress) -> None:
        self.progress = progress
