"""What a way of talking to a model must provide, and how one request is fitted to the budget."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from langchain_core.tools import BaseTool

from threadframe._language.words import extract_terms
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_messages import Messages
from threadframe._prompt.turn_text import shrink_turn
from threadframe._records import Focus, Note
from threadframe._sources.dataset import Dataset
from threadframe._sources.documents import Passage
from threadframe._sources.tables import Document
from threadframe._text import join_lines
from threadframe._turns import Exchange, JournalEntry, Reply, Subject, TableVersions

# Shares of the budget. The history has what these leave.
TABLES_SHARE = 1 / 4
DOCUMENTS_SHARE = 1 / 16
NOTES_SHARE = 1 / 12
SUMMARY_SHARE = 1 / 10
QUESTION_CONTEXT_SHARE = 1 / 8
HEADROOM_SHARE = 1 / 10
RESULT_SHARE = 1 / 4

DOCUMENT_TOOL = "read_document"
_SHORTEST_RESULT_TOKENS = 70


@dataclass(frozen=True)
class PromptInputs:
    """All that is known when a turn's prompt is begun."""

    turn: Exchange
    history: Sequence[JournalEntry]
    focus: Sequence[Focus]
    subject: Subject
    notes: Sequence[Note]
    standing_notes: str
    """Those that go with every question, under their heading."""
    instructions: str
    today: date
    dataset: Dataset
    meter: TokenMeter

    @property
    def search_text(self) -> str:
        """A bare "How many?" has no words of its own to match, so the question before it stands in."""
        asked = self.turn.question
        return asked if extract_terms(asked) or not self.history else self.history[-1].question

    def tables(self, *, brief: bool) -> tuple[str, bool]:
        """Their description, and whether it lists every column."""
        text, whole = self.dataset.overview(
            int(self.meter.limit * TABLES_SHARE), self.meter.count_text, brief=brief
        )
        return f"Tables:\n{text}", whole


@dataclass(frozen=True)
class QuestionContext:
    """What could be sent with this question only, if there is room."""

    changes: Sequence[str]
    focus: Sequence[str]
    notes: Sequence[str]
    passages: Sequence[Passage]
    variables: Sequence[str]
    recalled: Sequence[JournalEntry]


@dataclass(frozen=True)
class ModelRequest:
    messages: Messages
    tokens_by_part: dict[str, int]
    tools: Sequence[BaseTool] = ()
    options: dict[str, Any] = field(default_factory=dict)
    no_secret: Sequence[str] = ()
    """What the gate may leave as it is: our own fixed words, and code that the model has just written."""

    @property
    def tokens(self) -> int:
        return sum(self.tokens_by_part.values())


@dataclass(frozen=True, kw_only=True)
class Prompt(ABC):
    """All that stays the same through a turn. Parts are named, so that their tokens can be shown."""

    system: dict[str, str]
    """Stable text, most stable first, so that a provider can cache it."""
    versions: TableVersions
    hint: str = ""
    """Stays beside the question in later turns too."""
    lists_every_column: bool = True
    documents: Sequence[Document] = ()
    """Those that it holds whole."""
    facts: dict[str, str] = field(default_factory=dict)
    tools: Sequence[BaseTool] = ()
    tool_tokens: int = 0
    streams_reply: bool = True
    """Whether the reply's text is meant for the user."""
    is_brief: bool = False
    """Whether tables are described for SQL, with sample values."""
    needs_model: bool = True
    """If not, the reply is the caption."""
    _pasts: dict[tuple[int, bool], tuple[Messages, int]] = field(default_factory=dict, repr=False)

    @abstractmethod
    def leading_messages(self) -> Messages: ...

    @abstractmethod
    def past(self, turn: JournalEntry) -> Messages: ...

    @abstractmethod
    def present(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        """`clip` shortens a result's text, where the request would not fit otherwise."""

    def for_next_call(self, turn: Exchange) -> Prompt:
        """The prompt for the turn's next model call."""
        return self

    def select_context(self, facts: QuestionContext, situation: PromptInputs) -> QuestionContext:
        """Those that this model has use for."""
        return facts

    def options(self) -> dict[str, Any]:
        """Further arguments for the model."""
        return {}

    def templated_answer(self) -> str:
        """Our own plain words for the result, if they are to replace a reply that cannot be trusted."""
        return ""

    def prepare_for_storage(self, turn: Exchange) -> Exchange:
        """The finished turn, as it is to be stored."""
        return turn

    def own_words(self) -> list[str]:
        return [self.system["rules"], self.system.get("date", "")]

    def read(self, reply: Reply) -> Reply:
        """The model's reply as the turn's next step."""
        return reply

    def measure_past_turn(self, turn: JournalEntry, meter: TokenMeter) -> tuple[Messages, int]:
        """An earlier turn as it is sent, and its tokens. A turn asks for these many times."""
        if (key := (turn.number, turn.shrunk)) not in self._pasts:
            messages = self.past(turn)
            self._pasts[key] = messages, meter.count_messages(messages)
        return self._pasts[key]


class PromptStyle(ABC):
    """A way of talking to a model. One is chosen when the analyst opens, by what the model can do."""

    tools: Sequence[BaseTool] = ()
    tool_text = ""
    """The tools' schemas, as they are counted."""

    @abstractmethod
    def build_prompt(self, situation: PromptInputs) -> Prompt: ...


def join_sections(parts: dict[str, str]) -> str:
    return "\n\n".join(text for text in parts.values() if text)


def format_section(heading: str, items: Sequence[str]) -> str:
    return join_lines(heading, *items) if any(items) else ""


def build_request(
    prompt: Prompt, history: Sequence[JournalEntry], turn: Exchange, meter: TokenMeter, result_tokens: int = 0
) -> ModelRequest:
    """The request as it stands, whether or not it fits."""
    opening = prompt.leading_messages()
    past = [prompt.measure_past_turn(old, meter) for old in history]
    present = prompt.present(
        turn, lambda text: join_lines(*meter.clip_with_note(text, result_tokens)) if result_tokens else text
    )
    system = {name: meter.count_text(text) for name, text in prompt.system.items() if text}
    facts = {name: meter.count_text(text) for name, text in prompt.facts.items() if text}
    parts = {
        **system,
        "rules": meter.count_messages(opening) - sum(system.values()) + system.get("rules", 0),
        "tools": prompt.tool_tokens,
        "history": sum(tokens for _, tokens in past),
        **facts,
        "this turn": meter.count_messages(present) - sum(facts.values()),
    }
    messages = [*opening, *(message for messages, _ in past for message in messages), *present]
    no_secret = [*prompt.own_words(), *(cell.code for cell in turn.cells)]
    return ModelRequest(messages, parts, prompt.tools, prompt.options(), no_secret)


def fit_request(
    prompt: Prompt, history: Sequence[JournalEntry], turn: Exchange, meter: TokenMeter
) -> ModelRequest | None:
    """The fullest request that fits, or None if even the barest does not. The question is never cut."""
    forms = _ever_smaller(prompt, history, int(meter.limit * RESULT_SHARE))
    requests = (build_request(form, past, turn, meter, tokens) for form, past, tokens in forms)
    return next((request for request in requests if request.tokens <= meter.limit), None)


def _ever_smaller(
    prompt: Prompt, history: Sequence[JournalEntry], tokens: int
) -> Iterator[tuple[Prompt, Sequence[JournalEntry], int]]:
    yield prompt, history, 0
    history = [shrink_turn(turn) for turn in history]
    yield prompt, history, 0
    while len(history) > 1:
        history = history[max(1, len(history) // 4) :]
        yield prompt, history, 0
    while tokens > _SHORTEST_RESULT_TOKENS:
        tokens = max(_SHORTEST_RESULT_TOKENS, tokens * 2 // 3)
        yield prompt, history, tokens
    yield prompt, [], tokens
    prompt = replace(prompt, facts={})
    yield prompt, [], tokens
    yield replace(prompt, system=prompt.system | {"summary": ""}), [], tokens
