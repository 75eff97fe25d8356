"""Reads a JSON Lines file of dialogues. docs/evaluation.md gives the format."""

from __future__ import annotations

import hashlib
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from threadframe._errors import DataError
from threadframe._sample_shop import sample_data

BUILT_IN_DIALOGUES = Path(__file__).with_name("sample_shop.jsonl")


class DialogueTurn(BaseModel):
    """A question, and the rows of its right answer."""

    question: str = Field(min_length=1)
    answer: list[list[Any]]
    absent: bool = False
    """The subject is not in the data, so the right result is none."""
    suspect: Any = None
    """The gold answer is in doubt: the turn is played, but not scored."""
    fillers: int = Field(default=0, ge=0, le=10_000)
    """How many scripted turns go before this one, to push earlier turns out of the window."""

    @field_validator("question")
    @classmethod
    def _has_words(cls, question: str) -> str:
        if not question.strip():
            raise ValueError("it is blank")
        return question


class Dialogue(BaseModel):
    """The turns of one conversation, and the files that it is about."""

    id: str | int
    tables: list[Path] = Field(min_length=1)
    turns: list[DialogueTurn] = Field(min_length=1)
    today: date | None = None

    @property
    def fingerprint(self) -> str:
        """A hash of the dialogue, so that an earlier outcome is not reused once it is edited."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


def read_dialogues(path: Path) -> list[Dialogue]:
    """Reads and checks a file of dialogues. The paths of their tables become absolute."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise DataError(
            f"Cannot read {path} ({cause}). Give a UTF-8 JSON Lines file of dialogues."
        ) from error
    folder = sample_data() if path == BUILT_IN_DIALOGUES else path.absolute().parent
    dialogues = [
        _parse_dialogue(line, f"{path}, line {number}", folder)
        for number, line in enumerate(lines, 1)
        if line.strip()
    ]
    if not dialogues:
        raise DataError(f"{path} holds no dialogue. Write one JSON object a line.")
    if len({str(dialogue.id) for dialogue in dialogues}) < len(dialogues):
        raise DataError(f"{path} uses an id twice. Give each dialogue its own.")
    return dialogues


def _parse_dialogue(line: str, location: str, folder: Path) -> Dialogue:
    try:
        dialogue = Dialogue.model_validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"])) or "the line"
        raise DataError(
            f"{location}: {field}: {problem['msg']}. See docs/evaluation.md for the format."
        ) from None
    tables = [folder / table for table in dialogue.tables]
    if missing := [table for table in tables if not table.exists()]:
        raise DataError(f"{location}: there is no {missing[0]}. Give paths relative to the dialogues file.")
    return dialogue.model_copy(update={"tables": tables})
