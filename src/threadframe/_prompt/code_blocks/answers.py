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
from threadframe._language.words import choose_particle, is_korean
from threadframe._sources.dataset import Dataset
from threadframe._text import clip_line, format_count
from threadframe._turns import CellReport, Exchange, OutputColumn, QuerySummary, ToolOutcome

# Each pair is English, then Korean.
_FAILED = ("I could not work that out. Try other words.", "계산하지 못했습니다. 다르게 물어봐 주세요.")
_NOTHING = ("Nothing matches.", "해당하는 데이터가 없습니다.")
_CHART = ("Here is the chart.", "차트를 그렸습니다.")
_ABSENT = ("There is no '{value}' in {column}.", "{column}에 '{value}' 값이 없습니다.")
_BLANK = ("blank", "빈 값")
_YES, _NO = ("Yes.", "네."), ("No.", "아니요.")
_RESULT = ("result", "결과")
AGGREGATE_LABELS = {
    "count": ("count", "건수"),
    "sum": ("total {}", "{} 합계"),
    "avg": ("average {}", "{} 평균"),
    "median": ("median {}", "{} 중앙값"),
    "min": ("lowest {}", "{} 최솟값"),
    "max": ("highest {}", "{} 최댓값"),
}
# For each comparison, what is said when it holds, and when it does not.
_RELATIONS = {
    "<": (("below", "보다 작습니다"), ("not below", "보다 작지 않습니다")),
    ">": (("above", "보다 큽니다"), ("not above", "보다 크지 않습니다")),
    "<=": (("not above", "보다 크지 않습니다"), ("above", "보다 큽니다")),
    ">=": (("not below", "보다 작지 않습니다"), ("below", "보다 작습니다")),
}
_MOST_ITEMS = 5
_MOST_FIGURES = 4
_VALUE_CHARS = 80
_GLOSS = re.compile(r"[가-힣]+(?: [가-힣]+)?")
_MARKUP = re.compile(r"[\\`*]|(?<!\w)_|_(?!\w)")


def write_answer(turn: Exchange, dataset: Dataset) -> str:
    korean, outcome = is_korean(turn.question), final_outcome(turn)
    cell = outcome.cell
    if cell and cell.drew:
        return _CHART[korean]
    if outcome.failed or not (cell and cell.kept_as):
        return _FAILED[korean]
    absent = [_ABSENT[korean].format(column=_plain(c.column), value=_plain(c.values[0])) for c in cell.absent]
    if is_spurious_zero(cell) or not cell.rows or cell.found_nothing:
        return " ".join(absent) or _NOTHING[korean]
    if not cell.query:
        many = f"{cell.rows:,}건을 찾았습니다." if korean else f"Found {format_count(cell.rows, 'row')}."
        return _plain("; ".join(cell.first_rows), _VALUE_CHARS * _MOST_FIGURES) or many
    return " ".join([_Writer(turn.question, cell, cell.query, dataset, korean).text(), *absent])


def is_spurious_zero(cell: CellReport) -> bool:
    """Whether its result is the 0 of counting a value that does not exist, which would pass for a finding."""
    rows = cell.query.rows if cell.query else ()
    return bool(cell.absent and rows) and all(value in ("", "0", str(False)) for row in rows for value in row)


def final_outcome(turn: Exchange) -> ToolOutcome:
    """The last that did not fail: a result that found nothing still stands, if the retry failed."""
    outcomes = [outcome for _, outcome in turn.completed_calls()]
    return next((outcome for outcome in reversed(outcomes) if not outcome.failed), outcomes[-1])


@dataclass(frozen=True)
class _Writer:
    """Puts the first rows of one query's result into a sentence. Columns are given by their places."""

    question: str
    cell: CellReport
    query: QuerySummary
    dataset: Dataset
    korean: bool

    def text(self) -> str:
        if self.cell.rows > 1:
            return self._list()
        for place, output in enumerate(self.query.outputs):
            if output.kind == "boolean" and not output.table and self.query.rows[0][place]:
                return self._yes_or_no(place)
            if output.operator == "-":
                return self._ended(self._figure(place), " − ".join(map(self._labelled, output.operands)))
        name, figures = self._name_and_figures()
        if name is None:
            return self._statement(figures)
        details = (f"{self._label(place)}: {self._value(place)}" for place in figures[:_MOST_FIGURES])
        return self._ended(self._value(name), ", ".join(details))

    def _ended(self, text: str, details: str = "") -> str:
        """A bare name or figure as a sentence."""
        return text + ("입니다" if self.korean else "") + (f" ({details})." if details else ".")

    def _yes_or_no(self, place: int) -> str:
        output, holds = self.query.outputs[place], self.query.rows[0][place] == str(True)
        verdict = (_YES if holds else _NO)[self.korean]
        others = [at for at in range(len(self.query.outputs)) if at != place]
        if (
            output.operator not in _RELATIONS
            or not isinstance(left := output.operands[0], int)
            or "0" in output.operands
        ):
            return f"{verdict} {self._statement(others)}" if others else verdict
        relation, right = _RELATIONS[output.operator][not holds][self.korean], output.operands[1]
        label, value = self._label(left), self._value(left)
        if self.korean:
            subject = f"{self._owner()}{label}{choose_particle(label, '은', '는')}"
            stated = f"{subject} {value}{choose_particle(value, '으로', '로')}"
            return f"{verdict} {stated}, {self._labelled(right)}{relation}."
        other = (
            f"the {self._label(right)} ({self._value(right)})" if isinstance(right, int) else _plain(right)
        )
        return f"{verdict} The {label}{self._owner()} ({value}) {_is(label)} {relation} {other}."

    def _statement(self, places: Sequence[int]) -> str:
        """As in "The stock for smartwatch is 3 and the reorder point is 30"."""
        shown = places[:_MOST_FIGURES]
        if len(shown) == 1 and self.query.outputs[shown[0]].function == "count":
            return self._count(self._value(shown[0]))
        labels, owner = list(map(self._label, shown)), self._owner()
        if self.korean:
            pairs = zip(labels, map(self._figure, shown), strict=True)
            stated = ", ".join(
                f"{label}{choose_particle(label, '은', '는')} {value}" for label, value in pairs
            )
            return f"{owner}{stated}입니다."
        parts: list[str] = []
        for label, place in zip(labels, shown, strict=True):
            article = "figure for " if label.isdecimal() else ""
            parts.append(f"the {article}{label}{'' if parts else owner} {_is(label)} {self._value(place)}")
        return f"{_capitalised(_joined(parts))}."

    def _count(self, figure: str) -> str:
        if self.korean:
            return f"{figure}{questions.find_korean_counter(self.question) or '건'}입니다."
        if figure == "1":
            return "There is 1."
        # Only a table that the query read can say what was counted.
        nouns = [name for name in self.cell.versions if f"many {name.casefold()}" in self.question.casefold()]
        return f"There are {' '.join([figure, *map(_plain, nouns[:1])])}."

    def _list(self) -> str:
        name, figures = self._name_and_figures()
        if name is None:
            name, *figures = figures
        beside = figures if len(figures) == 1 else []
        is_whole = self.cell.rows <= len(self.query.rows)
        items = [
            self._value(name, row) + "".join(f" ({self._value(place, row)})" for place in beside)
            for row in range(self.cell.rows if is_whole else _MOST_ITEMS)
        ]
        labelled = beside or ([name] if self.query.outputs[name].kind != "text" else [])
        heading = "".join(f"{_capitalised(self._label(place))}: " for place in labelled)
        if is_whole:
            return heading + self._ended(_separated(items) if self.korean else _joined(items))
        if self.korean:
            return f"{heading}{_separated(items)} 등 {self.cell.rows:,}건입니다."
        return f"{heading}{_separated([*items, '…'])} ({self.cell.rows:,} rows)."

    def _name_and_figures(self) -> tuple[int | None, list[int]]:
        """The column that says which thing a row is, if any does, and the others that are worth stating."""
        outputs, entities = self.query.outputs, self.dataset.entities
        given = {(c.table, c.column) for c in self.cell.conditions if c.is_one_value}
        places = [at for at, each in enumerate(outputs) if (each.table, each.column) not in given]
        if not places:
            return 0, list(range(1, len(outputs)))
        labels = [at for at in places if not outputs[at].function and outputs[at].kind in ("text", "date")]
        names = [
            at
            for at in places
            if outputs[at].table
            and not outputs[at].function
            and outputs[at].column == entities.name_column(outputs[at].table, korean=self.korean)
        ]
        # Of one thing that was asked about, a text such as its city is a finding, and not its name.
        is_a_lookup = self.cell.rows == 1 and not self.query.picks_rows
        if is_a_lookup and (self._owner() or not names):
            return None, places
        name = next(iter(names + labels), None)
        figures = [at for at in places if at != name]
        if name is not None and len(figures) > 1:
            figures = [at for at in figures if outputs[at].sorts or outputs[at].function] or figures
        return name, figures

    def _owner(self) -> str:
        """The one thing that the query asked about, as the sentence names it."""
        entities = self.dataset.entities
        for each in self.cell.conditions:
            if each.is_one_value and entities.kind(each.table, each.column):
                name, key = entities.title(each.table, each.column, each.values[0], korean=self.korean)
                called = _plain(key if name in ("", *self.query.rows[0][:1]) and key else name)
                return f"{called}의 " if self.korean else f" for {called}"
        return ""

    def _labelled(self, operand: int | str) -> str:
        return (
            f"{self._label(operand)} {self._value(operand)}" if isinstance(operand, int) else _plain(operand)
        )

    def _figure(self, place: int) -> str:
        """A value, with the Korean word that the question counts in."""
        is_a_number = self.query.outputs[place].kind == "number" and self.query.rows[0][place]
        return self._value(place) + (questions.find_korean_counter(self.question) if is_a_number else "")

    def _value(self, place: int, row: int = 0) -> str:
        return _plain(self.query.rows[row][place]) or _BLANK[self.korean]

    def _label(self, place: int) -> str:
        output = self.query.outputs[place]
        if output.table or output.function == "count":
            column = self._column(output) if output.table else ""
            return (
                AGGREGATE_LABELS[output.function][self.korean].format(column) if output.function else column
            )
        # The model's own name for a calculation stands, unless it is SQL.
        is_a_name = re.fullmatch(r"[^\W\d]\w*(?: \w+)*", output.label)
        return _plain(output.label.replace("_", " ")) if is_a_name else _RESULT[self.korean]

    def _column(self, output: OutputColumn) -> str:
        """Its name. For a Korean reader, an English name gives way to the Korean in its description."""
        name = _plain(output.column.replace("_", " "))
        if not self.korean or is_korean(name):
            return name
        table = self.dataset.tables.get(output.table)
        glosses = _GLOSS.findall(table.descriptions.get(output.column, "")) if table else []
        if used := [gloss for gloss in glosses if len(gloss) > 1 and gloss in self.question]:
            return str(used[0])
        return f"{glosses[0]}({name})" if glosses else name


def _plain(text: str, chars: int = _VALUE_CHARS) -> str:
    """A user's text on one line, which Markdown leaves as it is."""
    return _MARKUP.sub(r"\\\g<0>", clip_line(text, chars))


def _is(label: str) -> str:
    last = (split_words(label) or [""])[-1]
    return "are" if re.search(r"[^isu]s$", last) else "is"


def _separated(items: Sequence[str]) -> str:
    """With commas between them, 71,317 and 65,134 would read as one number."""
    return ("; " if any("," in item for item in items) else ", ").join(items)


def _joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [_separated(items[:-1]), items[-1]]))


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
