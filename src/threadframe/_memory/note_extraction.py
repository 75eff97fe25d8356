"""Extracts notes from what users said, in batches and in the background.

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

from threadframe._background import start_in_background, wait_until_done
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._memory.journal import ExtractedNotes, Journal
from threadframe._memory.note_rules import check_note, is_stated_by_user, keys_to_store
from threadframe._prompt.note_text import fit_notes, note_statement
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
are not notes. Keep the user's own words and language. If a note contradicts a known one, add "replaces" \
with that one's key.
Reply with a JSON list alone, such as [{"message": 2, "key": "short name", "text": "the fact"}], or []."""
_MAX_CALLS = 3
_TURNS_READ_AT_ONCE = 200
_STATEMENT = re.compile(r"[^\s?？]\s*(?:[.!。](?:\s|$)|$)")

Ask = Callable[[Messages], tuple[str, Sequence[ModelCall]]]


@dataclass(frozen=True)
class ExtractionScope:
    """The turns that are read together: all of a user's threads, or an anonymous caller's one thread."""

    owner: str
    only: ThreadKey | None = None
    """The one thread, if the caller is anonymous."""


@dataclass(frozen=True)
class _UserMessage:
    """What the user said in one pending turn."""

    thread: ThreadRow
    entry: JournalEntry
    text: str
    """The question on one line. It is empty if it states nothing, or may not be sent to this model."""


class NoteExtractor:
    """Has a model read pending turns for notes, on one background thread."""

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

    def start(self, scope: ExtractionScope) -> None:
        """Starts reading the scope's pending turns, without making the caller wait."""
        with self._lock:
            if scope not in self._waiting:
                self._waiting.add(scope)
                self._worker.submit(self._extract, scope)

    def finish(self) -> None:
        """Waits for every extraction that was started."""
        wait_until_done(start_in_background("notes", self._worker.shutdown))

    def _extract(self, scope: ExtractionScope) -> None:
        with self._lock:
            self._waiting.discard(scope)
        try:
            for _ in range(_MAX_CALLS):
                if not self._extract_batch(scope):
                    break
        except AnalystError as error:
            _log.info("Notes were not extracted, and stay pending: %s", error)
        except Exception:
            _log.exception("Notes were not extracted, and stay pending.")

    def _extract_batch(self, scope: ExtractionScope) -> bool:
        """Reads as many pending turns as fit one request, and returns whether more are pending."""
        journal = self._journal()
        meter = self._meter()
        pending = _find_pending_threads(journal, scope)
        if not pending:
            return False
        anonymous = scope.only is not None
        known = journal.notes(pending[0] if anonymous else replace(pending[0], row=0), anonymous=anonymous)
        fitted = fit_notes(known, meter.limit // 4, meter, with_keys=True)
        known_lines = [*(f"{key}: …" for key in fitted.keys), *fitted.whole]
        heading = "Known notes:\n" + ("\n".join(known_lines) or "(none)") + "\n\nMessages:"
        tokens = meter.limit - meter.count_messages([SystemMessage(_TASK), HumanMessage(heading)])
        batch, lines = _fill_batch(self._iter_unread_messages(journal, pending, anonymous), tokens, meter)
        request: Messages = [SystemMessage(_TASK), HumanMessage("\n".join([heading, *lines]))]
        reply, calls = self._ask(request) if lines else ("", [])
        found = list(_parse_notes(reply, batch, known))
        extracted = [
            ExtractedNotes(
                message.thread, message.entry, [note for source, note in found if source is message]
            )
            for message in batch
        ]
        journal.add_extracted_notes(scope.owner, extracted, calls)
        return len(batch) < sum(thread.head - thread.extracted_through for thread in pending)

    def _iter_unread_messages(
        self, journal: Journal, pending: Sequence[ThreadRow], anonymous: bool
    ) -> Iterator[_UserMessage]:
        for thread in pending:
            unshareable = journal.last_unshareable(thread)
            for entry in journal.turns(
                thread, thread.extracted_through + 1, thread.extracted_through + _TURNS_READ_AT_ONCE
            ):
                # A turn that only asks states nothing; what one taught is kept already.
                remembered = any(call.tool in ("remember", "define") for call, _ in entry.completed_calls())
                is_statement = _STATEMENT.search(entry.question) and not remembered
                may_be_sent = (
                    entry.number > unshareable
                    and (anonymous or not entry.anonymous)
                    and not (self._remote and entry.stayed_local)
                )
                text = " ".join(entry.question.split()) if is_statement and may_be_sent else ""
                yield _UserMessage(thread, entry, text)


def _find_pending_threads(journal: Journal, scope: ExtractionScope) -> list[ThreadRow]:
    with journal.database.read() as sql:
        found = [threads.find(sql, scope.only)] if scope.only else threads.owned_by(sql, scope.owner)
        unread = [thread for thread in found if thread.extracted_through < thread.head]
        if scope.only:
            return unread
        return [thread for thread in unread if not threads.load_turns(sql, thread, thread.head)[0].anonymous]


def _fill_batch(
    messages: Iterator[_UserMessage], tokens: int, meter: TokenMeter
) -> tuple[list[_UserMessage], list[str]]:
    """Takes the first messages that fit, and returns them with a numbered line for each that has text."""
    batch: list[_UserMessage] = []
    lines: list[str] = []
    for message in islice(messages, _TURNS_READ_AT_ONCE):
        line = f"{len(batch) + 1}. {message.text}" if message.text else ""
        if batch and meter.count_text(line) + 1 > tokens:
            break
        batch.append(message)
        if line:
            lines.append(meter.clip(line, tokens - 1))
            tokens -= meter.count_text(lines[-1]) + 1
    return batch, lines


def _parse_notes(
    reply: str, batch: list[_UserMessage], known: list[Note]
) -> Iterator[tuple[_UserMessage, tuple[str, str]]]:
    """Yields each well-formed note in the reply that the user's words bear out, after its message."""
    known_keys = [note.key for note in known]
    for candidate in re.findall(r"\{[^{}]*\}", reply):
        try:
            fields = json.loads(candidate)
            number = int(fields["message"])
            key, text = fields["key"], fields["text"]
            check_note(key, text)
        except (ValueError, KeyError, TypeError, AnalystError):
            continue
        if not 0 < number <= len(batch) or not batch[number - 1].text:
            continue
        message = batch[number - 1]
        # "Make that 5" draws on what came before it in its own thread, or on the note that it corrects.
        before = [other.text for other in batch[:number] if other.thread.row == message.thread.row]
        keys = keys_to_store(key, str(fields.get("replaces") or ""), known_keys)
        corrected = [note_statement(note) for note in known if note.key in keys]
        if is_stated_by_user(text, [*before, *corrected]):
            known_keys += keys
            yield from ((message, (one, text.strip())) for one in keys)
