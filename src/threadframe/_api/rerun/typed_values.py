"""Rewrites the values that a cell copied from an earlier result, so that "that one" moves with it."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from pandas import DataFrame

from threadframe._api.rerun.places import as_text, values_at
from threadframe._api.rerun.refusal import StepRefused
from threadframe._api.rerun.value_origins import Origin, ValueOrigins
from threadframe._language.periods import has_explicit_date
from threadframe._notices import reruns
from threadframe._sandbox.cell_syntax import is_query_text

_QUOTED = r"""'(?:[^']|'')*'"""
_QUERY_PIECE = re.compile(
    rf"""(?P<list>(?<=[(\[])\s*{_QUOTED}(?:\s*,\s*{_QUOTED})+\s*(?=[)\]]))|(?P<text>{_QUOTED}|"[^"]*")"""
    r"|(?P<equals>=\s*)?(?<![\w.])(?P<number>\d+(?:\.\d+)?)(?![\w.])"
)
_MIN_DISTINCTIVE_DIGITS = 4
_MIN_FIGURE_DIGITS = 3

NewTables = Callable[[int], list[DataFrame] | None]
"""Gives the tables of an earlier cell's new result, or None if it has none."""


class ValueRewriter(ast.NodeTransformer):
    """Rewrites one cell's typed values. With no `new_tables` it changes nothing, and only finds `sources`."""

    def __init__(
        self,
        origins: ValueOrigins,
        index: int,
        *,
        reserved: frozenset[str],
        is_arithmetic: bool,
        follows_dates: bool,
        new_tables: NewTables | None = None,
    ) -> None:
        self._origins = origins
        self._index = index
        self._reserved = reserved
        """The names of tables and columns, which are never values."""
        self._is_arithmetic = is_arithmetic
        """Whether the cell reads no data, so that any of its numbers may be a copy."""
        self._follows_dates = follows_dates
        self._new_tables = new_tables
        self._renamed: dict[str, str] = {}
        self.sources: set[int] = set()
        """The earlier cells that it copied from."""
        self.followed: set[str] = set()
        """The texts that now stand in the code in place of copied ones."""
        self.followed_a_date = False
        self.kept: set[str] = set()
        """The values that stay, because they are the user's or constants."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        value = node.value
        if isinstance(value, str) and is_query_text(value):
            node.value = _QUERY_PIECE.sub(self._follow_query_piece, value)
        elif isinstance(value, str) and value not in self._reserved:
            followed = self._follow_text(value)
            node.value = self.relabel(value) if followed == value else followed
        elif isinstance(value, int | float) and not isinstance(value, bool):
            return ast.parse(self._follow_number(str(value)), mode="eval").body
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(_, [ast.Eq() | ast.NotEq()], [ast.Constant(int(number))]) if number is not True:
                node.left = self.visit(node.left)
                node.comparators = [
                    ast.parse(self._follow_number(str(number), may_be_id=True), mode="eval").body
                ]
                return node
        return self.generic_visit(node)

    def visit_List(self, node: ast.List) -> ast.AST:
        values = [
            item.value for item in node.elts if isinstance(item, ast.Constant) and item.value is not None
        ]
        if len(values) == len(node.elts) and (followed := self._follow_list(list(map(str, values)))):
            kind = int if isinstance(values[0], int) else str
            node.elts = [ast.Constant(kind(text)) for text in followed]
            return node
        return self.generic_visit(node)

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        # A table of spellings or rates says the same whatever the results are.
        is_lookup = all(
            isinstance(value, ast.Constant) and isinstance(value.value, str) for value in node.values
        )
        return node if is_lookup else self.generic_visit(node)

    def relabel(self, label: str) -> str:
        """Puts today's names in a title, and takes out any that no longer has one successor."""
        renamed = dict(self._renamed)
        for name in self._origins.names_in(self._index, label):
            if name != label and name not in self._reserved and not has_explicit_date(name):
                try:
                    renamed.setdefault(name, self._follow_text(name))
                except StepRefused:
                    renamed[name] = ""
        return _replace_words(label, {old: new for old, new in renamed.items() if old != new})

    def _follow_query_piece(self, piece: re.Match[str]) -> str:
        if piece["number"]:
            equals = piece["equals"] or ""
            return equals + self._follow_number(piece["number"], may_be_id=bool(equals))
        if piece["list"]:
            texts = [_unquote(quoted) for quoted in re.findall(_QUOTED, piece[0])]
            followed = self._follow_list(texts) or list(map(self._follow_text, texts))
            return piece[0] if followed == texts else ", ".join(_quote(text, "'") for text in followed)
        text = _unquote(piece[0])
        core = text.strip("%")
        if not core or core in self._reserved:
            return piece[0]
        return _quote(text.replace(core, self._follow_text(core)), piece[0][0])

    def _follow_text(self, text: str, *, is_id: bool = False) -> str:
        is_date = bool(re.match(r"\d{4}-\d\d", text)) or has_explicit_date(text)
        origin = None
        if self._follows_dates or not is_date:
            origin = self._origins.of_text(self._index, text, is_id=is_id)
        # The latest month may happen to be the best one too, so a date follows only where that is plain.
        if not origin or (is_date and not origin.is_sure):
            self.kept.add(text)
            return text
        (new,) = self._values_now(origin, [text])
        self.followed.add(new)
        self.followed_a_date = self.followed_a_date or is_date
        if new != text:
            new_names = self._origins.other_names(new)
            self._renamed |= {
                old: new_names.get(column, "") for column, old in self._origins.other_names(text).items()
            }
            self._renamed[text] = new
        return new

    def _follow_list(self, texts: Sequence[str]) -> list[str]:
        if len(texts) < 2 or self._reserved.intersection(texts):
            return []
        origin = self._origins.of_list(self._index, texts)
        if not origin:
            return []
        new = self._values_now(origin, texts)
        self.followed.update(new)
        return list(texts) if set(new) == set(texts) else new

    def _follow_number(self, text: str, *, may_be_id: bool = False) -> str:
        if may_be_id and self._origins.of_text(self._index, text, is_id=True):
            return self._follow_text(text, is_id=True)
        number = Decimal(text)
        digits = len(number.normalize().as_tuple().digits)
        # A round number is likely a threshold or a unit.
        may_be_copied = (self._is_arithmetic and number > 2) or digits >= _MIN_FIGURE_DIGITS
        if not (may_be_copied and number.is_finite()) or 1900 <= number <= 2100:
            return text
        is_distinctive = self._is_arithmetic or digits >= _MIN_DISTINCTIVE_DIGITS
        origin = self._origins.of_figure(self._index, number, is_distinctive=is_distinctive and number != 100)
        if not origin:
            self.kept.add(text)
            return text
        (new,) = self._values_now(origin, [text])
        if not re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", new):
            raise StepRefused(reruns.VALUE_HAS_NO_PLACE(value=text))
        return f"({new})" if new.startswith("-") else new

    def _values_now(self, origin: Origin, texts: Sequence[str]) -> list[str]:
        """Returns what stands today where these values stood, or refuses the step if that is unclear."""
        self.sources.add(origin.cell)
        if self._new_tables is None:
            return list(texts)
        old = self._origins.tables_of(origin.cell)
        new = self._new_tables(origin.cell)
        if new is None:
            raise StepRefused(reruns.SOURCE_HAS_NO_RESULT(value=texts[0]))
        if old and len(old) == len(new) and all(map(DataFrame.equals, old, new)):
            return list(texts)
        found: list[Any] = []
        if origin.place and len(old) == len(new):
            found = values_at(origin.place, old[origin.place.table], new[origin.place.table])
        now = list(map(as_text, found))
        if origin.alias_column:
            now = [name for text in now if (name := self._origins.other_names(text).get(origin.alias_column))]
        if not now or not (origin.is_sure or set(now) == set(texts)):
            raise StepRefused(reruns.VALUE_HAS_NO_PLACE(value=texts[0]))
        return now


def _unquote(quoted: str) -> str:
    mark = quoted[0]
    return quoted[1:-1].replace(mark * 2, mark)


def _quote(text: str, mark: str) -> str:
    return mark + text.replace(mark, mark * 2) + mark


def _replace_words(label: str, renamed: Mapping[str, str]) -> str:
    if not renamed:
        return label
    names = "|".join(map(re.escape, sorted(renamed, key=len, reverse=True)))
    return re.sub(rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9])", lambda found: renamed[found[0]], label)
