"""Find the data's own values in what someone wrote."""

from __future__ import annotations

import difflib
import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from typing import Protocol

import pandas as pd

from threadframe._language.column_labels import is_code_label
from threadframe._language.words import (
    STOP_WORDS,
    WORD_PATTERN,
    fold_text,
    is_attached_particle,
    is_korean,
    noun_candidates,
)
from threadframe._stats_cache import StatsCache, cached_stat
from threadframe._text import PSEUDONYM_PATTERN

_MOST_VALUES_A_COLUMN = 200_000
_MOST_PSEUDONYMS_INDEXED = 5_000
_LONGEST_VALUE_CHARS = 60
_LONGEST_VALUE_WORDS = 8
_MOST_WORDS_READ = 2_000
_OPENING_CHARS = 2
_MOST_IDS_COMPARED = 5_000
_ID = re.compile(r"([a-z]{1,6})\d+")
_WRITTEN_ID = re.compile(r"(?<![A-Za-z\d])[A-Za-z]{1,6}[-_]?\d++(?:[-_]\d++)*+(?![A-Za-z])")
_MOST_IDS_SOUGHT = 6
_LONGEST_NAME = 32
_MOST_WORDS_SOUGHT = 100
_MOST_WORDS_A_PHRASE = 3
_PLURALS = ((r"s$", ""), (r"(?<=[sxzho])es$", ""), (r"ies$", "y"))
_PROPER_NAME = re.compile(r"(?<=[\s'\"])[A-Z][a-z]{5,20}\b")
_AFTER_A_QUOTE = re.compile(r"[\"'”’)][가-힣]+")
_SEPARATORS = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class ValueMatch:
    """A value that was named, and each (table, column) that holds it."""

    value: str | int
    places: tuple[tuple[str, str], ...]

    @property
    def table(self) -> str:
        return self.places[0][0]

    @property
    def column(self) -> str:
        return self.places[0][1]


@dataclass(frozen=True)
class Unknown:
    """A word shaped like a column's ids that is not one of them."""

    word: str
    table: str
    column: str
    nearest: tuple[str, ...]


ValueLocation = tuple[str, str, str]
"""A table, a column and a value in it."""


class Elsewhere(Protocol):
    """The rows that are not loaded."""

    def equal_to(
        self, question: str, phrases: Collection[str], names: Collection[str]
    ) -> list[ValueLocation]: ...

    def containing(self, key: str) -> list[ValueLocation] | None: ...


@dataclass
class _Part:
    """One table's share of the index."""

    texts: dict[str, list[tuple[str, str, str]]] = field(default_factory=dict)
    id_shapes: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    number_ids: list[tuple[str, str, pd.Index]] = field(default_factory=list)
    unique: set[tuple[str, str]] = field(default_factory=set)
    openings: set[str] = field(default_factory=set)
    pseudonyms: list[tuple[str, str]] = field(default_factory=list)
    """The long columns that hold nothing else. A pseudonym has one spelling, so they need no index."""


class ValueIndex:
    def __init__(
        self,
        tables: Mapping[str, pd.DataFrame],
        file_columns: Mapping[str, str],
        studies: StatsCache | None = None,
        elsewhere: Elsewhere | None = None,
    ) -> None:
        self._tables, self._elsewhere = tables, elsewhere
        self._file_columns = file_columns
        self._texts: dict[str, list[tuple[str, str, str]]] = {}
        self._id_shapes: dict[str, dict[str, None]] = defaultdict(dict)
        self._number_ids: list[tuple[str, str, pd.Index]] = []
        self._labels = {
            _key(str(label)) for name, frame in tables.items() for label in (name, *frame.columns)
        }
        self._unique: set[tuple[str, str]] = set()
        self._containing = lru_cache(maxsize=256)(self._search)
        self._cached_partial_matches = lru_cache(maxsize=16)(self._partial_matches)
        self._openings: set[str] = set()
        self._pseudonyms: list[tuple[str, str]] = []
        for name in tables:
            self._take_in(cached_stat(studies, name, "values", partial(self._part_for, name)))

    def find(self, text: str) -> list[ValueMatch]:
        """Finds the indexed values in a text, in the order written. Where two overlap, the longer wins."""
        tokens = _tokenize(text)[:_MOST_WORDS_READ]
        words = [token[0] for token in tokens]
        found: list[ValueMatch] = []
        start = 0
        while start < len(words):
            if self._is_particle(tokens[start]):
                start += 1
                continue
            length, match = next(self._starting_at(words, start, text), (1, None))
            if match and match not in found:
                found.append(match)
            start += length
        return found

    def find_all(self, text: str) -> list[ValueMatch]:
        """With the ids that the index had no room for, each of which costs a search of the tables."""
        found = self.find(text)
        found += self._found_elsewhere(text, {_key(str(match.value)) for match in found})
        for word, _ in self._unindexed_ids(text):
            if all(_key(str(match.value)) != _key(word) for match in found):
                holders = [held for held in self._anywhere(_key(word)) or () if _key(held[2]) == _key(word)]
                found += [self._match(holders, word)] if holders else []
        return found

    def find_exact(self, text: str) -> list[ValueMatch]:
        """The matches of a text that is itself a value, spelt as the data spells it."""
        return [match for match in self.find(text) if match.value == text]

    def find_partial(self, text: str) -> Sequence[tuple[str, Sequence[ValueMatch]]]:
        """Finds each word that is no value, with the values that it is a part of or, in Korean, begins with.

        It scans every value, and several parts of one prompt need the result, so that is cached.
        """
        return self._cached_partial_matches(text)

    def unknown_ids(self, text: str) -> list[Unknown]:
        found = []
        for word, known in self._unindexed_ids(text):
            if self._is_absent(word):
                # The nearest of some would not be the nearest.
                compared = known if len(known) <= _MOST_IDS_COMPARED and not self._elsewhere else []
                near = difflib.get_close_matches(_key(word), compared, n=2)
                table, column, _ = self._texts[(near or known)[0]][0]
                found.append(Unknown(word, table, column, tuple(self._texts[k][0][2] for k in near)))
        return found

    def same_subject(self, first: str, second: str) -> bool:
        """Whether two columns name the same kind of thing, as a product's id and its name do."""
        return first == second or any(
            (table, first) in self._unique and (table, second) in self._unique for table in self._tables
        )

    def is_identifying_column(self, column: str) -> bool:
        """Whether a value of this column names one thing, as an id does and a category does not."""
        return any((table, column) in self._unique for table in self._tables)

    def is_unique(self, table: str, column: str) -> bool:
        """Whether a column of texts or ids has no value twice."""
        return (table, column) in self._unique

    def cast_value(self, column: str, value: str) -> str | int:
        """A value of the focus, which is always text, as its column holds it."""
        numbered = any(label == column for _, label, _ in self._number_ids)
        return int(value) if numbered and value.isdecimal() else value

    def same_row(self, first: tuple[str, str], second: tuple[str, str]) -> bool:
        """Whether two (column, value) pairs name one thing, as in "the A1 watch"."""
        return any(
            frame.loc[frame[first[0]] == first[1], second[0]].isin([second[1]]).any()
            for table, frame in self._tables.items()
            if (table, first[0]) in self._unique and (table, second[0]) in self._unique
        )

    def find_misspelled(self, text: str) -> list[ValueMatch]:
        """Values that a capitalised word misses by one letter. Ids are never guessed."""
        found = []
        for word in dict.fromkeys(_PROPER_NAME.findall(text)[:_MOST_WORDS_READ]):
            if not self.find(word) and (key := _key(word)) not in self._labels:
                near = [self._texts[slip] for slip in _one_letter_off(key) if slip in self._texts]
                found += [self._match(near[0], word)] if len(near) == 1 and self._is_absent(word) else []
        return found

    def _is_particle(self, token: re.Match[str]) -> bool:
        """Whether a word is only a particle. A longer value that is spelt like some, as 인도 is, is not."""
        is_a_longer_value = len(token[0]) > 1 and token[0] in self._texts
        return is_attached_particle(token) and not is_a_longer_value

    def _partial_matches(self, text: str) -> list[tuple[str, list[ValueMatch]]]:
        matched = {_key(str(match.value)) for match in self.find(text)}
        known = (*matched, *self._labels)
        words = list(dict.fromkeys(token[0] for token in _tokenize(text) if not self._is_particle(token)))
        found = []
        for word in words[:_MOST_WORDS_SOUGHT]:
            forms = [_key(form) for form in _endings(word)]
            if any(form in STOP_WORDS or any(form in name for name in known) for form in forms):
                continue
            for form in forms:
                if keys := [key for key in self._around(form) if key not in matched]:
                    # In lower case, a word that many values share is just a word.
                    if len(keys) == 1 or not word.islower():
                        found.append((form, [self._match(self._texts[key], word) for key in keys]))
                    break
        return found

    def _unindexed_ids(self, text: str) -> list[tuple[str, list[str]]]:
        """Words shaped like some of the indexed ids, each with those ids."""
        found = []
        for word in dict.fromkeys(_WRITTEN_ID.findall(unicodedata.normalize("NFKC", text))):
            shape = _ID.fullmatch(key := _key(word))
            known = list(self._id_shapes.get(shape[1], ())) if shape else []
            if len(known) > 1 and key not in self._texts and key not in self._labels:
                found.append((word, known))
        return found[:_MOST_IDS_SOUGHT]

    def _around(self, part: str) -> list[str]:
        korean = is_korean(part)
        if len(part) < (2 if korean else 4) or part.isdecimal():
            return []
        keys = islice(self._texts, _MOST_VALUES_A_COLUMN)
        holding = (key for key in keys if part in key and len(key) <= _LONGEST_NAME)
        if korean:
            return list(islice(holding, _MOST_IDS_SOUGHT)) or [
                key for key in [part[:-1]] if key[1:] and key in self._texts
            ]
        whole = (key for key in holding if part in map(_key, WORD_PATTERN.findall(self._texts[key][0][2])))
        return list(islice(whole, _MOST_IDS_SOUGHT))

    def _is_absent(self, word: str) -> bool:
        return _key(word) not in self._texts and self._anywhere(_key(word)) == []

    def _anywhere(self, key: str) -> list[ValueLocation] | None:
        loaded = self._containing(key)
        return self._elsewhere.containing(key) if self._elsewhere and loaded == [] else loaded

    def _found_elsewhere(self, text: str, known: Collection[str]) -> list[ValueMatch]:
        if not self._elsewhere:
            return []
        taken = {*known, *self._labels}
        phrases = [p for p in candidate_phrases(text) if not any(_key(end) in taken for end in _endings(p))]
        names = [phrase for phrase in phrases if _looks_like_a_name(phrase, text)]
        held: dict[str, list[ValueLocation]] = defaultdict(list)
        for holder in self._elsewhere.equal_to(text, phrases, names):
            if _is_meant(WORD_PATTERN.findall(holder[2]), holder[2], text):
                held[_key(holder[2])].append(holder)
        # Where two overlap, the longer wins.
        longest = [key for key in held if not any(key in other for other in {*held, *known} - {key})]
        return [self._match(held[key], held[key][0][2]) for key in longest]

    def _search(self, key: str) -> list[tuple[str, str, str]] | None:
        """Some values that have `key` as a word, from every row. None if a column could not be searched."""
        pattern = f"(?:^|[^a-z0-9]){'[^a-z0-9]*'.join(key)}(?:$|[^0-9])"
        found = []
        for table, frame in self._tables.items():
            for label, column in frame.items():
                if column.dtype.kind not in "OU":
                    continue
                try:
                    texts = column.astype("str")
                    plain = texts if texts.str.isascii().all() else texts.str.normalize("NFKC")
                    held = texts[plain.str.contains(pattern, case=False)].unique()
                except (TypeError, ValueError, NotImplementedError):
                    return None
                found += [(table, str(label), value) for value in sorted(held, key=len)[:_MOST_IDS_SOUGHT]]
        return found

    def _take_in(self, part: _Part) -> None:
        """It leaves the part as it is, for the next index."""
        shared = {key: self._texts[key] + part.texts[key] for key in self._texts.keys() & part.texts.keys()}
        self._texts |= part.texts
        self._texts |= shared
        for shape, ids in part.id_shapes.items():
            self._id_shapes[shape] |= ids
        self._number_ids += part.number_ids
        self._unique |= part.unique
        self._openings |= part.openings
        self._pseudonyms += part.pseudonyms

    def _part_for(self, table: str) -> _Part:
        part = _Part()
        for label, column in self._tables[table].items():
            self._add(part, table, str(label), column)
        part.openings = {key[:size] for key in part.texts for size in (1, _OPENING_CHARS)}
        return part

    def _add(self, part: _Part, table: str, label: str, column: pd.Series) -> None:
        if pd.api.types.is_integer_dtype(column) and is_code_label(label):
            ids = pd.Index(column.dropna().unique())
            part.number_ids.append((table, label, ids))
            if len(ids) == len(column) or self._is_once_a_file(table, label, len(ids)):
                part.unique.add((table, label))
        elif column.dtype.kind in "OU":
            try:
                distinct = column.dropna().unique()
            except (TypeError, NotImplementedError):  # lists or records in cells
                return
            if len(distinct) == len(column) or self._is_once_a_file(table, label, len(distinct)):
                part.unique.add((table, label))
            if len(distinct) > _MOST_PSEUDONYMS_INDEXED and _holds_pseudonyms(column):
                part.pseudonyms.append((table, label))
                return
            for value in distinct[:_MOST_VALUES_A_COLUMN].tolist():
                if isinstance(value, str) and len(value) <= _LONGEST_VALUE_CHARS and (key := _key(value)):
                    if shape := _ID.fullmatch(key):
                        part.id_shapes[shape[1]][key] = None
                    part.texts.setdefault(key, []).append((table, label, value))

    def _is_once_a_file(self, table: str, label: str, distinct: int) -> bool:
        """A product's id still names one thing when each month's stock list has it."""
        frame, file = self._tables[table], self._file_columns.get(table)
        if file is None or file == label or distinct * frame[file].nunique() < len(frame):
            return False
        return not frame.duplicated([file, label]).any()

    def _starting_at(self, words: list[str], start: int, text: str) -> Iterator[tuple[int, ValueMatch]]:
        if self._pseudonyms and (name := re.match(PSEUDONYM_PATTERN, "_".join(words[start : start + 2]))):
            held = [(t, c, name[0]) for t, c in self._pseudonyms if (self._tables[t][c] == name[0]).any()]
            if held:
                yield 1, self._match([*held, *self._texts.get(_key(name[0]), ())], name[0])
        opening = _key(words[start])[:_OPENING_CHARS]
        # Most words begin no value. A word of its own may still be one once its ending is taken off.
        most = _LONGEST_VALUE_WORDS if opening in self._openings else 1
        for length in range(min(most, len(words) - start), 0, -1):
            *lead, last = words[start : start + length]
            for ending in _endings(last):
                written = [*lead, ending]
                holders = self._texts.get(_key("".join(written)), [])
                if holders := [holder for holder in holders if _is_meant(written, holder[2], text)]:
                    yield length, self._match(holders, " ".join(written))
        if match := self._number_id(words, start):
            yield 1, match

    def _match(self, holders: list[tuple[str, str, str]], written: str) -> ValueMatch:
        value = next((value for *_, value in holders if value == written), holders[0][2])
        places = [(table, column) for table, column, held in holders if held == value]
        return ValueMatch(value, tuple(sorted(places, key=lambda place: place not in self._unique)))

    def _number_id(self, words: list[str], at: int) -> ValueMatch | None:
        """A bare number is an id only after a word that says so: "customer 1001", "고객 1001"."""
        if not (at and words[at].isdecimal() and len(words[at]) < 19):
            return None
        number, cue = int(words[at]), fold_text(words[at - 1])
        if cue in STOP_WORDS or len(cue) < 2:
            return None
        places = [
            (table, label)
            for table, label, ids in self._number_ids
            if (cue in fold_text(label) or cue in fold_text(table)) and number in ids
        ]
        return ValueMatch(number, tuple(places)) if places else None


def candidate_phrases(text: str) -> list[str]:
    """Each few words in a row that could be a whole value, as they are written, with and without endings."""
    words = [
        word for piece in _AFTER_A_QUOTE.sub(" ", text).split() if (word := piece.strip("\"'“”‘’()[],.?!:;"))
    ][:_MOST_WORDS_SOUGHT]
    found: dict[str, None] = {}
    for length in range(1, _MOST_WORDS_A_PHRASE + 1):
        for *lead, last in (words[start : start + length] for start in range(len(words) - length + 1)):
            if fold_text(last) not in STOP_WORDS and not (lead and fold_text(lead[0]) in STOP_WORDS):
                endings = _endings(re.sub(r"['’]s$", "", last))
                # A Korean particle may follow a word in any script.
                for ending in (*endings, re.sub(r"(?<=[A-Za-z\d])[가-힣]+$", "", last)):
                    found[" ".join([*lead, ending])] = None
    return [phrase for phrase in found if 1 < len(phrase) <= _LONGEST_VALUE_CHARS and phrase.isprintable()]


def _looks_like_a_name(phrase: str, text: str) -> bool:
    """In quotes, shaped like an id, or with a capital that no sentence's start explains."""
    quoted = re.search(rf"[\"'“‘]{re.escape(phrase)}[\"'”’]", text)
    capital = all(word[0].isupper() for word in phrase.split()) and re.search(
        rf"[^.?!] {re.escape(phrase)}", text
    )
    return bool(quoted or capital or _WRITTEN_ID.fullmatch(phrase))


def _holds_pseudonyms(column: pd.Series) -> bool:
    return column.dtype == "str" and bool(column.dropna().str.fullmatch(PSEUDONYM_PATTERN).all())


def _tokenize(text: str) -> list[re.Match[str]]:
    return list(WORD_PATTERN.finditer(unicodedata.normalize("NFKC", text)))


def _key(text: str) -> str:
    """Spelling without case, spaces or punctuation: "smart watch" finds "Smartwatch"."""
    return _SEPARATORS.sub("", fold_text(text))


@lru_cache(maxsize=4_096)
def _endings(word: str) -> list[str]:
    if is_korean(word):
        return noun_candidates(word)
    singular = [re.sub(end, to, word, flags=re.IGNORECASE) for end, to in _PLURALS]
    return [word, *(form for form in singular if len(form) > 2 and form != word)]


def _one_letter_off(word: str) -> set[str]:
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    letters = ["", *string.ascii_lowercase]
    return {start + letter + end[skip:] for start, end in cuts for letter in letters for skip in (0, 1)}


def _is_meant(written: list[str], value: str, text: str) -> bool:
    """Rules out accidents: "in" is not Indiana's IN, "a 1" is not A1, and 15 is not the code 1.5."""
    key = _key(value)
    if key.isdecimal():
        return len(key) > 2 and value in text and (value.startswith("0") or len(key) > 4)
    if len(key) == 1 and not is_korean(key):
        is_a_capital = written == [value] and value.isupper() and value not in "AI"
        return is_a_capital or any(f"{quote}{value}{quote}" in text for quote in "'\"")
    if all(fold_text(word) in STOP_WORDS for word in written) or (
        len(key) < 3 and key.isascii() and key.isalpha()
    ):
        return written == [value] and value.isupper()
    if len(written) > len(WORD_PATTERN.findall(value)):
        return not any(fold_text(word) in STOP_WORDS for word in written)
    return True
