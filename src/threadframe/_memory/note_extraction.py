"""Draw notes from what users said, in batches and in the background.

There is no queue to lose. A turn is pending while its number is above its thread's `noted` mark, and
the mark moves in the transaction that stores the notes.
"""

from __future__ import annotations

import json
import logging
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

from langchain_core.messages import HumanMessage, SystemMessage

from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._memory.journal import ExtractedNotes, Journal
from threadframe._memory.note_rules import check_note, is_stated_by_user, note_lines
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_messages import Messages
from threadframe._records import Note
from threadframe._storage import threads
from threadframe._storage.threads import ThreadRow
from threadframe._turns import JournalEntry, ModelCall

_log = logging.getLogger(__name__)

_TASK = """\
Below are numbered messages that a user sent to a data analyst. Find what the user stated that should \
hold in later conversations: definitions, preferences and standing facts. Questions and one-off requests \
are not notes. Keep the user's own words and language. To correct a known note, reuse its key.
Reply with a JSON list alone, such as [{"message": 2, "key": "short name", "text": "the fact"}], or []."""
_MOST_CALLS = 3
_TURNS_READ_AT_ONCE = 200
_STATEMENT = re.compile(r"[^\s?？]\s*(?:[.!。](?:\s|$)|$)")

Ask = Callable[[Messages], tuple[str, Sequence[ModelCall]]]


@dataclass(frozen=True)
class ExtractionScope:
    """Whose turns are read together: all of a user's threads, or the one thread of an anonymous caller."""

    owner: str
    only: ThreadKey | None = None


@dataclass(frozen=True)
class _Said:
    thread: ThreadRow
    entry: JournalEntry
    text: str
    """Empty when the turn has nothing to offer."""


class NoteExtractor:
    def __init__(
        self, journal: Callable[[], Journal], ask: Ask, meter: Callable[[], TokenMeter], *, remote: bool
    ) -> None:
        self._remote = remote
        self._journal = journal
        self._ask = ask
        self._meter = meter
        self._worker = ThreadPoolExecutor(1, "threadframe-notes")
        self._waiting: set[ExtractionScope] = set()
        self._lock = threading.Lock()

    def start(self, speaker: ExtractionScope) -> None:
        """Reads the speaker's pending turns, without making the caller wait."""
        with self._lock:
            if speaker not in self._waiting:
                self._waiting.add(speaker)
                self._worker.submit(self._work, speaker)

    def finish(self) -> None:
        self._worker.shutdown()

    def _work(self, speaker: ExtractionScope) -> None:
        with self._lock:
            self._waiting.discard(speaker)
        try:
            for _ in range(_MOST_CALLS):
                if not self._extract_batch(speaker):
                    break
        except AnalystError as error:
            _log.info("Notes were not extracted, and stay pending: %s", error)
        except Exception:
            _log.exception("Notes were not extracted, and stay pending.")

    def _extract_batch(self, speaker: ExtractionScope) -> bool:
        """Returns whether more turns are pending."""
        journal, meter = self._journal(), self._meter()
        if not (pending := _pending(journal, speaker)):
            return False
        anonymous = speaker.only is not None
        kept = journal.notes(pending[0] if anonymous else replace(pending[0], row=0), anonymous=anonymous)
        known = meter.take_fitting(reversed(note_lines(kept)), meter.limit // 5)
        opening = "Known notes:\n" + ("\n".join(known) or "(none)") + "\n\nMessages:"
        room = meter.limit - meter.count_messages([SystemMessage(_TASK), HumanMessage(opening)])
        batch: list[_Said] = []
        lines: list[str] = []
        for said in islice(self._unread(journal, pending, anonymous), _TURNS_READ_AT_ONCE):
            line = f"{len(batch) + 1}. {said.text}" if said.text else ""
            if batch and meter.count_text(line) + 1 > room:
                break
            batch.append(said)
            if line:
                lines.append(meter.clip(line, room - 1))
                room -= meter.count_text(lines[-1]) + 1
        request: Messages = [SystemMessage(_TASK), HumanMessage("\n".join([opening, *lines]))]
        reply, calls = self._ask(request) if lines else ("", [])
        found = list(_notes_in(reply, batch, kept))
        drawn = [ExtractedNotes(s.thread, s.entry, [note for by, note in found if by is s]) for s in batch]
        journal.add_extracted_notes(speaker.owner, drawn, calls)
        return len(batch) < sum(thread.head - thread.noted for thread in pending)

    def _unread(self, journal: Journal, pending: Sequence[ThreadRow], anonymous: bool) -> Iterator[_Said]:
        for thread in pending:
            unshareable = journal.last_unshareable(thread)
            for entry in journal.turns(thread, thread.noted + 1, thread.noted + _TURNS_READ_AT_ONCE):
                # A turn that only asks states nothing; one that called `remember` has its note already.
                remembered = any(call.tool == "remember" for call, _ in entry.completed_calls())
                states = _STATEMENT.search(entry.question) and not remembered
                may_be_sent = (
                    entry.number > unshareable
                    and (anonymous or not entry.anonymous)
                    and not (self._remote and entry.stayed_local)
                )
                yield _Said(thread, entry, " ".join(entry.question.split()) if states and may_be_sent else "")


def _pending(journal: Journal, speaker: ExtractionScope) -> list[ThreadRow]:
    with journal.database.read() as sql:
        found = [threads.find(sql, speaker.only)] if speaker.only else threads.owned_by(sql, speaker.owner)
        unread = [thread for thread in found if thread.noted < thread.head]
        return [t for t in unread if speaker.only or not threads.load_turns(sql, t, t.head)[0].anonymous]


def _notes_in(reply: str, batch: list[_Said], known: list[Note]) -> Iterator[tuple[_Said, tuple[str, str]]]:
    """The well-formed notes that the user's words bear out."""
    for candidate in re.findall(r"\{[^{}]*\}", reply):
        try:
            note = json.loads(candidate)
            place, key, text = int(note["message"]), note["key"], note["text"]
            check_note(key, text)
        except (ValueError, KeyError, TypeError, AnalystError):
            continue
        if 0 < place <= len(batch) and (said := batch[place - 1]).text:
            # "Make that 5" draws on what came before it in its own thread, or on the note that it corrects.
            before = [other.text for other in batch[:place] if other.thread.row == said.thread.row]
            corrected = note_lines(note for note in known if note.key == key)
            if is_stated_by_user(text, [*before, *corrected]):
                yield said, (key.strip(), text.strip())
