"""The interface of a prompt style, and the functions that fit one request to the budget."""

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
NOTES_SHARE = 1 / 5
NOTES_SHARE_WITHOUT_KEYS = 1 / 8
SUMMARY_SHARE = 1 / 10
QUESTION_CONTEXT_SHARE = 1 / 8
HEADROOM_SHARE = 1 / 10
RESULT_SHARE = 1 / 4

DOCUMENT_TOOL = "read_document"
DEFINITION_TOOL = "read_definition"
NOTE_TOOL = "read_note"
RECALL_TOOL = "recall"
_MIN_RESULT_TOKENS = 70


@dataclass(frozen=True)
class PromptInputs:
    """Everything that a prompt style builds a turn's prompt from."""

    turn: Exchange
    history: Sequence[JournalEntry]
    focus: Sequence[Focus]
    subject: Subject
    notes: Sequence[Note]
    standing_notes: str
    """The notes that go with every question, under their heading."""
    instructions: str
    today: date
    dataset: Dataset
    meter: TokenMeter
    has_more_notes: bool = False
    """Whether some note is not among the standing ones."""
    other_languages: Sequence[str] = ()
    """The names of the languages that the user's other threads are in."""

    @property
    def search_text(self) -> str:
        """The text to search the documents for, which is usually the question.

        A bare "How many?" has no words of its own to match, so the question before it stands in.
        """
        question = self.turn.question
        return question if extract_terms(question) or not self.history else self.history[-1].question

    def describe_tables(self, *, brief: bool) -> tuple[str, bool]:
        """Returns the description of the tables, and whether it lists every column."""
        text, whole = self.dataset.overview(
            int(self.meter.limit * TABLES_SHARE), self.meter.count_text, brief=brief
        )
        return f"Tables:\n{text}", whole


@dataclass(frozen=True)
class QuestionContext:
    """The context that is sent with this question only, as far as it fits."""

    changes: Sequence[str]
    focus: Sequence[str]
    definitions: Sequence[str]
    notes: Sequence[str]
    passages: Sequence[Passage]
    variables: Sequence[str]
    recalled: Sequence[JournalEntry]


@dataclass(frozen=True)
class ModelRequest:
    """One request to a model, with the tokens that each part of it takes."""

    messages: Messages
    tokens_by_part: dict[str, int]
    tools: Sequence[BaseTool] = ()
    options: dict[str, Any] = field(default_factory=dict)
    public_texts: Sequence[str] = ()
    """Texts that the gateway need not protect: our fixed words, and code that the model has just written."""

    @property
    def tokens(self) -> int:
        return sum(self.tokens_by_part.values())


@dataclass(frozen=True, kw_only=True)
class Prompt(ABC):
    """The parts of a request that stay the same through a turn, and how turns are written as messages.

    The parts are named, so that their tokens can be shown.
    """

    system: dict[str, str]
    """The sections of the system text, most stable first, so that a provider can cache it."""
    versions: TableVersions
    hint: str = ""
    """Text that goes beside the question, and stays there in later turns."""
    lists_every_column: bool = True
    documents: Sequence[Document] = ()
    """The documents that it holds whole."""
    facts: dict[str, str] = field(default_factory=dict)
    """The sections of context that go with this question only."""
    tools: Sequence[BaseTool] = ()
    tool_tokens: int = 0
    streams_reply: bool = True
    """Whether the reply's text is meant for the user."""
    is_brief: bool = False
    """Whether tables are described for SQL, with sample values."""
    needs_model: bool = True
    """Whether the model is to be called. If not, `templated_answer` is the reply."""
    _past_turns: dict[tuple[int, bool], tuple[Messages, int]] = field(default_factory=dict, repr=False)

    @abstractmethod
    def leading_messages(self) -> Messages:
        """Returns the messages that come before the conversation."""

    @abstractmethod
    def past_turn_messages(self, turn: JournalEntry) -> Messages:
        """Returns the messages of an earlier turn."""

    @abstractmethod
    def current_turn_messages(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        """Returns the messages of the turn under way.

        `clip` shortens a result's text, where the request would not fit otherwise.
        """

    def for_next_call(self, turn: Exchange) -> Prompt:
        """Returns the prompt for the turn's next model call."""
        return self

    def select_context(self, facts: QuestionContext, inputs: PromptInputs) -> QuestionContext:
        """Returns the parts of the question's context that this model has use for."""
        return facts

    def options(self) -> dict[str, Any]:
        """Returns further arguments for the model."""
        return {}

    def templated_answer(self) -> str:
        """Returns our own plain words for the result, to replace a reply that cannot be trusted, or ""."""
        return ""

    def prepare_for_storage(self, turn: Exchange) -> Exchange:
        """Returns the finished turn as it is to be stored."""
        return turn

    def fixed_texts(self) -> list[str]:
        """Returns the prompt's fixed texts, which hold nothing of the user's."""
        return [self.system["rules"], self.system.get("date", "")]

    def parse_reply(self, reply: Reply) -> Reply:
        """Converts the model's reply into the turn's next step."""
        return reply

    def measure_past_turn(self, turn: JournalEntry, meter: TokenMeter) -> tuple[Messages, int]:
        """Returns an earlier turn's messages and their tokens. They are cached, being needed many times."""
        key = (turn.number, turn.shrunk)
        if key not in self._past_turns:
            messages = self.past_turn_messages(turn)
            self._past_turns[key] = messages, meter.count_messages(messages)
        return self._past_turns[key]


class PromptStyle(ABC):
    """Builds the prompts for one kind of model: one that calls tools, or one that writes code blocks.

    A style is chosen when the analyst opens, by what the model can do.
    """

    tools: Sequence[BaseTool] = ()
    tool_text = ""
    """The tools' schemas, as they are counted."""

    def has_tool(self, name: str) -> bool:
        """Whether the model can be offered this tool."""
        return any(tool.name == name for tool in self.tools)

    @abstractmethod
    def build_prompt(self, inputs: PromptInputs) -> Prompt:
        """Builds a turn's prompt, as yet without the summary and the question's context."""


def join_sections(parts: dict[str, str]) -> str:
    """Joins the sections that are not empty, with a blank line between them."""
    return "\n\n".join(text for text in parts.values() if text)


def format_section(heading: str, items: Sequence[str]) -> str:
    """Writes lines under a heading, or nothing if there are none."""
    return join_lines(heading, *items) if any(items) else ""


def build_request(
    prompt: Prompt, history: Sequence[JournalEntry], turn: Exchange, meter: TokenMeter, result_tokens: int = 0
) -> ModelRequest:
    """Builds the request, whether or not it fits.

    `result_tokens`, unless it is 0, caps each of this turn's results.
    """

    def clip(text: str) -> str:
        return join_lines(*meter.clip_with_note(text, result_tokens)) if result_tokens else text

    leading = prompt.leading_messages()
    past = [prompt.measure_past_turn(old, meter) for old in history]
    present = prompt.current_turn_messages(turn, clip)
    system = {name: meter.count_text(text) for name, text in prompt.system.items() if text}
    facts = {name: meter.count_text(text) for name, text in prompt.facts.items() if text}
    parts = {
        **system,
        "rules": meter.count_messages(leading) - sum(system.values()) + system.get("rules", 0),
        "tools": prompt.tool_tokens,
        "history": sum(tokens for _, tokens in past),
        **facts,
        "this turn": meter.count_messages(present) - sum(facts.values()),
    }
    messages = [*leading, *(message for messages, _ in past for message in messages), *present]
    public_texts = [*prompt.fixed_texts(), *(cell.code for cell in turn.cells)]
    return ModelRequest(messages, parts, prompt.tools, prompt.options(), public_texts)


def fit_request(
    prompt: Prompt, history: Sequence[JournalEntry], turn: Exchange, meter: TokenMeter
) -> ModelRequest | None:
    """Builds the fullest request that fits, or returns None if none does. The question is never cut."""
    requests = _iter_smaller_requests(prompt, history, turn, meter)
    return next((request for request in requests if request.tokens <= meter.limit), None)


def _iter_smaller_requests(
    prompt: Prompt, history: Sequence[JournalEntry], turn: Exchange, meter: TokenMeter
) -> Iterator[ModelRequest]:
    """Yields the whole request, and then ever smaller ones.

    In order, it shrinks old results, drops old turns, clips this turn's results, and then drops the last old
    turn, the question's context and the summary.
    """
    yield build_request(prompt, history, turn, meter)
    history = [shrink_turn(old) for old in history]
    yield build_request(prompt, history, turn, meter)
    while len(history) > 1:
        history = history[max(1, len(history) // 4) :]
        yield build_request(prompt, history, turn, meter)
    result_tokens = int(meter.limit * RESULT_SHARE)
    while result_tokens > _MIN_RESULT_TOKENS:
        result_tokens = max(_MIN_RESULT_TOKENS, result_tokens * 2 // 3)
        yield build_request(prompt, history, turn, meter, result_tokens)
    yield build_request(prompt, [], turn, meter, result_tokens)
    prompt = replace(prompt, facts={})
    yield build_request(prompt, [], turn, meter, result_tokens)
    prompt = replace(prompt, system=prompt.system | {"summary": ""})
    yield build_request(prompt, [], turn, meter, result_tokens)
