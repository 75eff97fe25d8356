"""Writes fresh commentary for each section of a thread's outline."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from threadframe._api.archive import Archive
from threadframe._export.report.comparison import comparable_results
from threadframe._export.transcript import majority_language
from threadframe._keys import ThreadKey
from threadframe._language.words import is_korean
from threadframe._memory.journal import Journal
from threadframe._memory.outlines import result_names
from threadframe._notices import outlines
from threadframe._notices.notice import Language, Notice
from threadframe._prompt.commentary import ShownResult, shown_results, write_commentary
from threadframe._prompt.gateway import ModelGateway
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_messages import Messages
from threadframe._storage.threads import ThreadRow
from threadframe._turns import JournalEntry, ModelCall, Outline, Section


@dataclass(frozen=True)
class CommentaryWriter:
    """Has the model comment on one thread. Its maker holds the thread's lock."""

    archive: Archive
    thread: ThreadRow
    journal: Journal
    gateway: ModelGateway
    meter: TokenMeter
    _calls: list[ModelCall] = field(default_factory=list)

    def write(self, on_step: Callable[[int, int], None]) -> list[Notice]:
        """Stores commentary for all sections or for none, and returns a notice for each that got none.

        A thread that has no outline is given one, of its turns that have something to show. `on_step` is
        told the number of each section as it begins, and how many there are.
        """
        _, entries = self.archive.entries(self.thread.key)
        outline = self.archive.stored_outline(self.thread.key) or Outline(
            tuple(Section(entry.number) for entry in entries if entry.cells)
        )
        language = "ko" if is_korean(outline.title) else majority_language(entries)
        sections = []
        for number, section in enumerate(outline.sections, 1):
            on_step(number, len(outline.sections))
            sections.append(replace(section, commentary=self._comment_on(section, language)))
        self.journal.add_commentary(self.thread, replace(outline, sections=tuple(sections)), self._calls)
        return [
            outlines.NO_COMMENTARY(turn=section.turn)
            for section in sections
            if not section.commentary and section.results != () and result_names(entries[section.turn - 1])
        ]

    def _comment_on(self, section: Section, language: Language) -> str:
        (entry,) = self.journal.turns_by_number(self.thread, [section.turn])
        results = shown_results(entry, section.results, "Now")
        if not results:
            return ""
        results += self._last_times_results(entry, section)
        heading = self.journal.guard.protect(section.heading)
        return write_commentary(heading, results, language, self.meter, self._ask)

    def _last_times_results(self, entry: JournalEntry, section: Section) -> list[ShownResult]:
        """Returns the results that a rerun's turn computed again, where recall could quote them too.

        One about something else, such as last month's best seller, is left out: it would pass for a change.
        """
        source = entry.rerun_of
        if source is None:
            return []
        thread = self.archive.thread(ThreadKey(source.thread_id, self.thread.key.user_id))
        if not self.journal.covers(thread):
            return []
        found = [old for old in self.journal.turns_by_number(thread, [source.number]) if old.id == source.id]
        if not found or (found[0].stayed_local and not self.gateway.model.on_this_machine):
            return []
        old_names = dict(source.result_names)
        (view,) = self.archive.details(self.thread.key, 1, entry.number)
        (old_view,) = self.archive.details(thread.key, 1, source.number)
        comparable = comparable_results(view, old_view, section.results or result_names(entry))
        parts = (name.partition(".") for name in comparable)
        names = [old_names[cell] + dot + table for cell, dot, table in parts if cell in old_names]
        return shown_results(found[0], names, "Last time")

    def _ask(self, messages: Messages) -> str:
        reply, calls = self.gateway.run_task("commentary", messages)
        self._calls.extend(calls)
        return reply.text
