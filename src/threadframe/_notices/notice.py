"""The `Notice` record, and the `Template` that makes one and words it in English or Korean."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Literal, TypeAlias

from threadframe._text import clip_line, format_count

Language = Literal["en", "ko"]
Detail: TypeAlias = "str | int | Notice | tuple[str | int | Notice, ...]"
LISTED_ITEMS = 5

_templates: dict[str, Template] = {}
_ADVICE = re.compile(r"(?<=[.}]) [^.]*threadframe\.toml.*")
_CATALOGS = (
    "reading",
    "corrections",
    "tables",
    "queries",
    "cells",
    "models",
    "model_setup",
    "storage",
    "uploads",
    "turns",
    "interface",
    "definition_editor",
    "privacy",
    "definitions",
    "reruns",
    "report_steps",
    "memory",
    "reports",
    "outlines",
)


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, such as a doubt about how a file was read.

    `kind` is stable, and `message` is the sentence in English. The other fields are what the sentence was
    made from. They are empty where they do not apply, and in a notice that an earlier release stored.
    """

    kind: str
    message: str
    template: str = field(default="", compare=False, repr=False)
    """The name of the template that words it."""
    source: str = field(default="", compare=False, repr=False)
    """The file or database that it is about."""
    table: str = field(default="", compare=False, repr=False)
    column: str = field(default="", compare=False, repr=False)
    rows: tuple[int, ...] = field(default=(), compare=False, repr=False)
    """Row numbers, counted from 1 as a spreadsheet shows them."""
    count: int = field(default=0, compare=False, repr=False)
    setting: str = field(default="", compare=False, repr=False)
    """The setting that would settle it, in lower case and without THREADFRAME_."""
    details: dict[str, Detail] = field(default_factory=dict, compare=False, repr=False)
    """Any other values in the sentence."""

    def text(self, language: Language = "en") -> str:
        """The sentence in English ("en") or Korean ("ko"). A notice with no template has only English."""
        return self.message if language == "en" else _sentence(self, language)


class Template:
    """The English and Korean wording of one notice. Calling it with the fields makes the `Notice`.

    The wording is a format string over the notice's fields and details:

    | Field | Gives |
    |---|---|
    | `{count}`, `{count:row}` | A whole number, as "1,200" or "1,200 rows" |
    | `{column}`, `{column:100}` | Text on one line, cut to 40 or 100 characters |
    | `{value!r}` | The same in quotation marks |
    | `{cause:whole}` | Text as it is, such as a library's own message |
    | `{names}`, `{names:3}` | The first 5 or 3 items of a tuple, and how many more there are |
    | `{cause}` | Another notice, or a tuple of them, in the same language |
    """

    def __init__(self, name: str, kind: str, *, en: str, ko: str, setting: str = "") -> None:
        if name in _templates:
            raise ValueError(f"Two templates are named {name}.")
        self.name = name
        self.kind = kind
        self.setting = setting
        self.wording = {"en": en, "ko": ko}
        _templates[name] = self

    def __call__(
        self,
        *,
        kind: str = "",
        source: str = "",
        table: str = "",
        column: str = "",
        rows: Iterable[int] = (),
        count: int = 0,
        **details: Detail,
    ) -> Notice:
        notice = Notice(
            kind=kind or self.kind,
            message="",
            template=self.name,
            source=source,
            table=table,
            column=column,
            rows=tuple(map(int, rows)),
            count=int(count),
            setting=self.setting,
            details=details,
        )
        return replace(notice, message=self.render(notice, "en"))

    def around(self, cause: Notice, **fields: Any) -> Notice:
        """A notice that holds another as `{cause}`, and keeps its kind, column and setting."""
        notice = self(**{"kind": cause.kind, "column": cause.column, **fields}, cause=cause)
        return replace(notice, setting=notice.setting or cause.setting)

    def made(self, notice: Notice) -> bool:
        """Whether the notice came from this template."""
        return notice.template == self.name

    def render(self, notice: Notice, language: Language, *, with_advice: bool = True) -> str:
        """The notice in words. Its advice is a last sentence on what to write in threadframe.toml."""
        values = vars(notice) | notice.details
        wording = self.wording[language]
        if not with_advice:
            wording = _ADVICE.sub("", wording)
            if isinstance(cause := values.get("cause"), Notice):
                values["cause"] = text_without_advice(cause, language)
                wording = wording.replace("{cause}", "{cause:whole}")
        pieces = []
        for literal, name, spec, conversion in string.Formatter().parse(wording):
            pieces.append(literal)
            if name:
                text = _format(values[name], spec or "", language)
                pieces.append(repr(text) if conversion == "r" else text)
        return "".join(pieces)


def text_without_advice(notice: Notice, language: Language) -> str:
    """The notice's text less what to write in threadframe.toml, for a place where a button does that."""
    template = all_templates().get(notice.template)
    return template.render(notice, language, with_advice=False) if template else notice.message


def reworded(notice: Notice, **changes: Any) -> Notice:
    """The notice with some fields changed, and its message made again from them."""
    notice = replace(notice, **changes)
    return replace(notice, message=_sentence(notice, "en"))


def map_notice_text(notice: Notice, change: Callable[[str], str]) -> Notice:
    """The notice with all the user's text in it changed. Each text is changed whole, before it is cut."""

    def changed(value: Any) -> Any:
        if isinstance(value, Notice):
            return map_notice_text(value, change)
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, str) else value

    details = {name: changed(value) for name, value in notice.details.items()}
    names = {name: change(text) for name in ("source", "table", "column") if (text := getattr(notice, name))}
    notice = reworded(notice, details=details, **names)
    return replace(notice, message=change(notice.message))


def notice_to_json(notice: Notice) -> dict[str, Any]:
    """The notice as JSON values, without its empty fields."""

    def plain(value: Any) -> Any:
        if isinstance(value, Notice):
            return notice_to_json(value)
        return [plain(item) for item in value] if isinstance(value, tuple) else value

    fields = {name: plain(value) for name, value in vars(notice).items() if value}
    if notice.details:
        fields["details"] = {name: plain(value) for name, value in notice.details.items()}
    return fields


def notice_from_json(stored: Mapping[str, Any]) -> Notice:
    """The notice that `notice_to_json` wrote. It does not check the types of the values."""

    def typed(value: Any) -> Any:
        if isinstance(value, dict):
            return notice_from_json(value)
        return tuple(map(typed, value)) if isinstance(value, list) else value

    details = {name: typed(value) for name, value in stored.get("details", {}).items()}
    fields = {"kind": "", "message": "", **stored, "rows": tuple(stored.get("rows", ())), "details": details}
    return Notice(**fields)


def all_templates() -> dict[str, Template]:
    """Every template, by name."""
    for catalog in _CATALOGS:
        import_module(f"{__package__}.{catalog}")
    return _templates


def _sentence(notice: Notice, language: Language) -> str:
    """The notice's sentence, or its stored message if another release worded it differently."""
    if not notice.template:
        return notice.message
    try:
        template = _templates.get(notice.template) or all_templates()[notice.template]
        return template.render(notice, language)
    except KeyError:
        return notice.message


def _format(value: Any, spec: str, language: Language) -> str:
    if isinstance(value, Notice):
        return value.text(language)
    if isinstance(value, str):
        return value if spec == "whole" else clip_line(value, int(spec or 40))
    if not isinstance(value, tuple):
        return format_count(value, spec) if spec else f"{value:,}"
    if all(isinstance(item, Notice) for item in value):
        return " ".join(item.text(language) for item in value)
    most = int(spec or LISTED_ITEMS)
    listed = ", ".join(_format(item, "", language) for item in value[:most])
    rest = len(value) - most
    if rest <= 0:
        return listed
    return f"{listed} 외 {rest:,}개" if language == "ko" else f"{listed} and {rest:,} more"
