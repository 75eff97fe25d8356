"""Writes the answer to a small model's query from its result.

A small model words a wrong result as fluently as a right one, and calls a column whatever the question called
it. So the words here come from the query that ran: each figure is named by the column that it was read from.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from threadframe._language import questions
from threadframe._language.column_labels import split_words
from threadframe._language.words import choose_particle, is_korean, language_of
from threadframe._notices.notice import Language
from threadframe._sources.dataset import Dataset
from threadframe._text import clip_line, format_count
from threadframe._turns import CellReport, Exchange, OutputColumn, QuerySummary, ToolOutcome

_FAILED = {
    "en": "I could not work that out. Try other words.",
    "ko": "계산하지 못했습니다. 다르게 물어봐 주세요.",
}
_NOTHING = {"en": "Nothing matches.", "ko": "해당하는 데이터가 없습니다."}
_CHART = {"en": "Here is the chart.", "ko": "차트를 그렸습니다."}
_ABSENT = {"en": "There is no '{value}' in {column}.", "ko": "{column}에 '{value}' 값이 없습니다."}
_BLANK = {"en": "blank", "ko": "빈 값"}
_YES = {"en": "Yes.", "ko": "네."}
_NO = {"en": "No.", "ko": "아니요."}
_RESULT = {"en": "result", "ko": "결과"}
AGGREGATE_LABELS = {
    "count": {"en": "count", "ko": "건수"},
    "sum": {"en": "total {}", "ko": "{} 합계"},
    "avg": {"en": "average {}", "ko": "{} 평균"},
    "median": {"en": "median {}", "ko": "{} 중앙값"},
    "min": {"en": "lowest {}", "ko": "{} 최솟값"},
    "max": {"en": "highest {}", "ko": "{} 최댓값"},
}
_RELATIONS = {
    "<": {"en": "below", "ko": "보다 작습니다"},
    ">": {"en": "above", "ko": "보다 큽니다"},
    "<=": {"en": "not above", "ko": "보다 크지 않습니다"},
    ">=": {"en": "not below", "ko": "보다 작지 않습니다"},
}
_OPPOSITES = {"<": ">=", ">": "<=", "<=": ">", ">=": "<"}
_MAX_ITEMS = 5
_MAX_FIGURES = 4
_MAX_VALUE_CHARS = 80
# One or two Korean words in a column's description: 재주문 기준.
_GLOSS = re.compile(r"[가-힣]+(?: [가-힣]+)?")
# A character that Markdown would act on. An underscore inside a word is not one.
_MARKUP = re.compile(r"[\\`*]|(?<!\w)_|_(?!\w)")


def write_answer(turn: Exchange, dataset: Dataset) -> str:
    """Writes the answer to a turn that has run a cell, in the language of its question."""
    language = language_of(turn.question)
    outcome = final_outcome(turn)
    cell = outcome.cell
    if cell and cell.drew:
        return _CHART[language]
    if outcome.failed or not (cell and cell.kept_as):
        return _FAILED[language]
    absent = [
        _ABSENT[language].format(column=_escape(condition.column), value=_escape(condition.values[0]))
        for condition in cell.absent
    ]
    if is_spurious_zero(cell) or not cell.rows or cell.found_nothing:
        return " ".join(absent) or _NOTHING[language]
    if cell.query:
        return " ".join([_AnswerWriter(turn.question, cell, cell.query, dataset, language).text(), *absent])
    if rows := _escape("; ".join(cell.first_rows), _MAX_VALUE_CHARS * _MAX_FIGURES):
        return rows
    return (
        f"{cell.rows:,}건을 찾았습니다." if language == "ko" else f"Found {format_count(cell.rows, 'row')}."
    )


def is_spurious_zero(cell: CellReport) -> bool:
    """Whether a result is the 0 of counting a value that does not exist, which looks like a finding."""
    rows = cell.query.rows if cell.query else ()
    return bool(cell.absent and rows) and all(value in ("", "0", str(False)) for row in rows for value in row)


def final_outcome(turn: Exchange) -> ToolOutcome:
    """The outcome that the answer is about: the last that did not fail, or else the last.

    So a result that found nothing still stands, if the retry failed.
    """
    outcomes = [outcome for _, outcome in turn.completed_calls()]
    return next((outcome for outcome in reversed(outcomes) if not outcome.failed), outcomes[-1])


@dataclass(frozen=True)
class _AnswerWriter:
    """Puts the first rows of one query's result into a sentence. Columns go by their positions."""

    question: str
    cell: CellReport
    query: QuerySummary
    dataset: Dataset
    language: Language

    @property
    def korean(self) -> bool:
        return self.language == "ko"

    def text(self) -> str:
        if self.cell.rows > 1:
            return self._list()
        for position, output in enumerate(self.query.outputs):
            is_verdict = not output.table or (position == 0 and questions.is_yes_or_no(self.question))
            if output.kind == "boolean" and is_verdict and self.query.rows[0][position]:
                return self._yes_or_no(position)
            if output.operator == "-":
                return self._as_sentence(
                    self._figure(position), " − ".join(map(self._labelled_value, output.operands))
                )
        name, figures = self._name_and_figures()
        if name is None:
            return self._statement(figures)
        details = (f"{self._label(position)}: {self._value(position)}" for position in figures[:_MAX_FIGURES])
        return self._as_sentence(self._value(name), ", ".join(details))

    def _as_sentence(self, text: str, details: str = "") -> str:
        """A bare name or figure as a sentence."""
        if self.korean:
            text += "입니다"
        return f"{text} ({details})." if details else f"{text}."

    def _yes_or_no(self, position: int) -> str:
        """As in "Yes. The stock (3) is below the reorder point (30)"."""
        output = self.query.outputs[position]
        holds = self.query.rows[0][position] == str(True)
        verdict = (_YES if holds else _NO)[self.language]
        is_ordering = output.operator in _RELATIONS and "0" not in output.operands
        left = output.operands[0] if is_ordering else None
        if not isinstance(left, int):
            others = [other for other in range(len(self.query.outputs)) if other != position]
            return f"{verdict} {self._statement(others)}" if others else verdict
        right = output.operands[1]
        relation = _RELATIONS[output.operator if holds else _OPPOSITES[output.operator]][self.language]
        label = self._label(left)
        value = self._value(left)
        if self.korean:
            subject = f"{self._subject_phrase()}{label}{choose_particle(label, '은', '는')}"
            stated = f"{subject} {value}{choose_particle(value, '으로', '로')}"
            return f"{verdict} {stated}, {self._labelled_value(right)}{relation}."
        bound = (
            f"the {self._label(right)} ({self._value(right)})" if isinstance(right, int) else _escape(right)
        )
        return (
            f"{verdict} The {label}{self._subject_phrase()} ({value}) {_verb_for(label)} {relation} {bound}."
        )

    def _statement(self, positions: Sequence[int]) -> str:
        """As in "The stock for smartwatch is 3 and the reorder point is 30"."""
        shown = positions[:_MAX_FIGURES]
        if len(shown) == 1 and self.query.outputs[shown[0]].function == "count":
            return self._count(self._value(shown[0]))
        labels = [self._label(position) for position in shown]
        owner = self._subject_phrase()
        if self.korean:
            pairs = zip(labels, map(self._figure, shown), strict=True)
            stated = ", ".join(
                f"{label}{choose_particle(label, '은', '는')} {value}" for label, value in pairs
            )
            return f"{owner}{stated}입니다."
        parts: list[str] = []
        for label, position in zip(labels, shown, strict=True):
            subject = f"the figure for {label}" if label.isdecimal() else f"the {label}"
            if not parts:
                subject += owner
            parts.append(f"{subject} {_verb_for(label)} {self._value(position)}")
        return f"{_capitalised(_join_with_and(parts))}."

    def _count(self, figure: str) -> str:
        if self.korean:
            return f"{figure}{questions.find_korean_counter(self.question) or '건'}입니다."
        if figure == "1":
            return "There is 1."
        # Only a table that the query read can say what was counted.
        nouns = [name for name in self.cell.versions if f"many {name.casefold()}" in self.question.casefold()]
        return f"There are {' '.join([figure, *map(_escape, nouns[:1])])}."

    def _list(self) -> str:
        """Lists the rows by name, each with its figure if it has just one."""
        name, figures = self._name_and_figures()
        if name is None:
            name, *figures = figures
        is_whole = self.cell.rows <= len(self.query.rows)
        rows = range(self.cell.rows if is_whole else _MAX_ITEMS)
        if len(figures) == 1:
            items = [f"{self._value(name, row)} ({self._value(figures[0], row)})" for row in rows]
            heading = f"{_capitalised(self._label(figures[0]))}: "
        else:
            items = [self._value(name, row) for row in rows]
            heading = (
                "" if self.query.outputs[name].kind == "text" else f"{_capitalised(self._label(name))}: "
            )
        if is_whole:
            return heading + self._as_sentence(
                _join_with_commas(items) if self.korean else _join_with_and(items)
            )
        if self.korean:
            return f"{heading}{_join_with_commas(items)} 등 {self.cell.rows:,}건입니다."
        return f"{heading}{_join_with_commas([*items, '…'])} ({self.cell.rows:,} rows)."

    def _name_and_figures(self) -> tuple[int | None, list[int]]:
        """The column that says which thing a row is, if any does, and the others that are worth stating."""
        outputs = self.query.outputs
        fixed = {
            (condition.table, condition.column)
            for condition in self.cell.conditions
            if condition.is_one_value
        }
        positions = [
            position for position, output in enumerate(outputs) if (output.table, output.column) not in fixed
        ]
        if not positions:
            return 0, list(range(1, len(outputs)))
        unaggregated = [position for position in positions if not outputs[position].function]
        names = [position for position in unaggregated if self._is_name_column(outputs[position])]
        labels = [position for position in unaggregated if outputs[position].kind in ("text", "date")]
        # Of one thing that was asked about, a text such as its city is a finding, and not its name.
        is_a_lookup = self.cell.rows == 1 and not self.query.picks_rows
        if is_a_lookup and (self._subject_phrase() or not names):
            return None, positions
        name = next(iter(names + labels), None)
        figures = [position for position in positions if position != name]
        if name is not None and len(figures) > 1:
            figures = [
                position for position in figures if outputs[position].sorts or outputs[position].function
            ] or figures
        return name, figures

    def _is_name_column(self, output: OutputColumn) -> bool:
        if not output.table:
            return False
        return output.column == self.dataset.entities.name_column(output.table, korean=self.korean)

    def _subject_phrase(self) -> str:
        """The one thing that the query asked about, as the sentence names it: " for tea", "tea의 "."""
        entities = self.dataset.entities
        for condition in self.cell.conditions:
            if condition.is_one_value and entities.identifying_columns(condition.table, condition.column):
                name, key = entities.title(
                    condition.table, condition.column, condition.values[0], korean=self.korean
                )
                # Where the name is itself the answer, the thing goes by its id.
                prefers_key = not name or name in self.query.rows[0][:1]
                called = _escape(key if key and prefers_key else name)
                return f"{called}의 " if self.korean else f" for {called}"
        return ""

    def _labelled_value(self, operand: int | str) -> str:
        return (
            f"{self._label(operand)} {self._value(operand)}" if isinstance(operand, int) else _escape(operand)
        )

    def _figure(self, position: int) -> str:
        """A value, with the Korean word that the question counts in."""
        is_a_number = self.query.outputs[position].kind == "number" and self.query.rows[0][position]
        return self._value(position) + (questions.find_korean_counter(self.question) if is_a_number else "")

    def _value(self, position: int, row: int = 0) -> str:
        return _escape(self.query.rows[row][position]) or _BLANK[self.language]

    def _label(self, position: int) -> str:
        output = self.query.outputs[position]
        if output.table or output.function == "count":
            column = self._column(output) if output.table else ""
            if output.function:
                return AGGREGATE_LABELS[output.function][self.language].format(column)
            return column
        # The model's own name for a calculation stands, unless it is SQL.
        is_a_name = re.fullmatch(r"[^\W\d]\w*(?: \w+)*", output.label)
        return _escape(output.label.replace("_", " ")) if is_a_name else _RESULT[self.language]

    def _column(self, output: OutputColumn) -> str:
        """A column's name. In Korean, an English name gives way to the Korean in its description."""
        name = _escape(output.column.replace("_", " "))
        if not self.korean or is_korean(name):
            return name
        table = self.dataset.tables.get(output.table)
        glosses = _GLOSS.findall(table.descriptions.get(output.column, "")) if table else []
        if used := [gloss for gloss in glosses if len(gloss) > 1 and gloss in self.question]:
            return str(used[0])
        return f"{glosses[0]}({name})" if glosses else name


def _escape(text: str, chars: int = _MAX_VALUE_CHARS) -> str:
    """A user's text on one line, which Markdown leaves as it is."""
    return _MARKUP.sub(r"\\\g<0>", clip_line(text, chars))


def _verb_for(label: str) -> str:
    """The verb that agrees with a label: "are" for a plural, and otherwise "is"."""
    last = (split_words(label) or [""])[-1]
    return "are" if re.search(r"[^isu]s$", last) else "is"


def _join_with_commas(items: Sequence[str]) -> str:
    """Joins items with commas, or with semicolons where 71,317 and 65,134 would read as one number."""
    return ("; " if any("," in item for item in items) else ", ").join(items)


def _join_with_and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [_join_with_commas(items[:-1]), items[-1]]))


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
