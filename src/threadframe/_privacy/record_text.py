"""Rewrites the user's text in a record, wherever it is: fields, nested records, lists and dicts."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar, cast

from threadframe._notices.notice import Notice, map_notice_text
from threadframe._records import Definition
from threadframe._turns import Reply, ToolCall

T = TypeVar("T")

# Every other field of every record is taken for a user's text, so a new one is protected unless named here.
_VERBATIM_FIELDS = frozenset(
    """id kind tool signature provider model purpose today by cautioned name table column source sources
    versions origin thread_id private kept_as needs deleted tables_read variables_read original lost unlisted
    external operator function baselines""".split()  # noqa: SIM905
)
_CODE_FIELD = "args"
_SQL_PIECE = re.compile(
    r"""'(?P<text>(?:[^']|'')*)'|(?P<comment>--[^\n]*|/\*.*?\*/)|(?:"[^"]*"|`[^`]*`|(?!--|/\*)[^'])+""",
    re.DOTALL,
)


def rewrite_record(record: T, *, prose: Callable[[str], str], code: Callable[[str], str]) -> T:
    """Returns a copy of the record with `code` applied to its cells' code, and `prose` to its other text.

    A dict at the top, or in a field named `state`, is a record too. Any other dict is plain JSON.
    """
    return cast(T, _rewrite(record, prose, code, is_record=True))


def _rewrite(
    value: Any, prose: Callable[[str], str], code: Callable[[str], str], *, is_record: bool = False
) -> Any:
    def rewrite_field(name: str, item: Any) -> Any:
        if name in _VERBATIM_FIELDS:
            return item
        return _rewrite(item, code if name == _CODE_FIELD else prose, code, is_record=name == "state")

    if isinstance(value, str):
        return prose(value)
    if isinstance(value, Notice):
        return map_notice_text(value, prose)
    if isinstance(value, Definition):
        return replace(value, sql=_rewrite_sql(value.sql, prose, code), meaning=prose(value.meaning))
    if isinstance(value, list | tuple):
        return type(value)(_rewrite(item, prose, code) for item in value)
    if isinstance(value, dict):
        if is_record:
            return {name: rewrite_field(name, item) for name, item in value.items()}
        return {key: _rewrite(item, prose, code) for key, item in value.items()}
    if not is_dataclass(value) or isinstance(value, type):
        return value
    if isinstance(value, ToolCall) and value.tool != "run_pandas":
        return replace(value, args=_rewrite(value.args, prose, code))
    changed = replace(value, **{name: rewrite_field(name, item) for name, item in vars(value).items()})
    if isinstance(changed, Reply) and changed != value:
        # A signature stands for thoughts about the words that it came with.
        return changed.strip_reasoning()
    return changed


def _rewrite_sql(sql: str, prose: Callable[[str], str], code: Callable[[str], str]) -> str:
    """Rewrites each text in SQL as the value that it stands for, since O'Marrick is spelt otherwise there."""

    def rewrite(piece: re.Match[str]) -> str:
        if piece["text"] is not None:
            return "'" + prose(piece["text"].replace("''", "'")).replace("'", "''") + "'"
        return prose(piece[0]) if piece["comment"] else code(piece[0])

    return _SQL_PIECE.sub(rewrite, sql)
