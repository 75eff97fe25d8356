"""Finds the values of the user's tables in what someone wrote."""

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

_MAX_VALUES_PER_COLUMN = 200_000
_MAX_PSEUDONYMS_INDEXED = 5_000
_MAX_VALUE_CHARS = 60
_MAX_VALUE_WORDS = 8
_MAX_WORDS_READ = 2_000
_PREFIX_CHARS = 2
_MAX_IDS_COMPARED = 5_000
_MAX_ID_DIGITS = 18  # More may not fit in 64 bits.
# The key of an id, with its letters as a group: p0003.
_ID = re.compile(r"([a-z]{1,6})\d+")
# An id as it is typed: P0003, ord-2026-17.
_WRITTEN_ID = re.compile(r"(?<![A-Za-z\d])[A-Za-z]{1,6}[-_]?\d++(?:[-_]\d++)*+(?![A-Za-z])")
_MAX_MATCHES = 6
_MAX_NAME_CHARS = 32
_MAX_WORDS_SEARCHED = 100
_MAX_PHRASE_WORDS = 3
_PLURALS = ((r"s$", ""), (r"(?<=[sxzho])es$", ""), (r"ies$", "y"))
# A capitalised word of six letters or more that does not open the text.
_PROPER_NAME = re.compile(r"(?<=[\s'\"])[A-Z][a-z]{5,20}\b")
# A closing quote or bracket with its Korean particle: the end of 'tea'는.
_AFTER_A_QUOTE = re.compile(r"[\"'”’)][가-힣]+")
_SEPARATORS = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class ValueMatch:
    """A value that was named, and each (table, column) that holds it."""

    value: str | int
    columns: tuple[tuple[str, str], ...]
    """Columns that have no value twice come first."""

    @property
    def table(self) -> str:
        return self.columns[0][0]

    @property
    def column(self) -> str:
        return self.columns[0][1]


@dataclass(frozen=True)
class UnknownId:
    """A word shaped like a column's ids that is not one of them."""

    word: str
    table: str
    column: str
    nearest: tuple[str, ...]


ValueLocation = tuple[str, str, str]
"""A table, a column and a value in it."""


class ExternalValues(Protocol):
    """A search of the rows that are not loaded, such as those of a database."""

    def equal_to(
        self, question: str, phrases: Collection[str], names: Collection[str]
    ) -> list[ValueLocation]:
        """The values that equal one of a question's phrases. `names` are the phrases that look like names."""

    def containing(self, key: str) -> list[ValueLocation] | None:
        """Some values that have `key` as a word, or None if the rows could not all be searched."""


@dataclass
class _TableIndex:
    """One table's share of the index, which is cached for as long as that table stays the same."""

    texts: dict[str, list[ValueLocation]] = field(default_factory=dict)
    """Where each text is, by its `_key`."""
    ids_by_letters: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """The keys of ids such as P0003, in order, by their letters."""
    number_ids: list[tuple[str, str, pd.Index]] = field(default_factory=list)
    """The table, the label and the values of each column of whole-number ids."""
    unique: set[tuple[str, str]] = field(default_factory=set)
    prefixes: set[str] = field(default_factory=set)
    """The first one and two characters of each key."""
    pseudonym_columns: list[tuple[str, str]] = field(default_factory=list)
    """The long columns that hold nothing else. A pseudonym has one spelling, so they need no index."""


class ValueIndex:
    """An index of the texts and ids in the tables, which finds them however a person spells them.

    `file_columns` has, for each table that was combined from several files, the column that names the file.
    """

    def __init__(
        self,
        tables: Mapping[str, pd.DataFrame],
        file_columns: Mapping[str, str],
        stats_cache: StatsCache | None = None,
        external: ExternalValues | None = None,
    ) -> None:
        self._tables = tables
        self._external = external
        self._file_columns = file_columns
        self._texts: dict[str, list[ValueLocation]] = {}
        self._ids_by_letters: dict[str, dict[str, None]] = defaultdict(dict)
        self._number_ids: list[tuple[str, str, pd.Index]] = []
        self._labels = {
            _key(str(label)) for name, frame in tables.items() for label in (name, *frame.columns)
        }
        self._unique: set[tuple[str, str]] = set()
        self._cached_search = lru_cache(maxsize=256)(self._search_loaded)
        self._cached_partial_matches = lru_cache(maxsize=16)(self._partial_matches)
        self._prefixes: set[str] = set()
        self._pseudonym_columns: list[tuple[str, str]] = []
        for name in tables:
            self._merge(cached_stat(stats_cache, name, "values", partial(self._index_table, name)))

    def find(self, text: str) -> list[ValueMatch]:
        """Finds the indexed values in a text, in the order written. Where two overlap, the longer wins."""
        tokens = _tokenize(text)[:_MAX_WORDS_READ]
        words = [token[0] for token in tokens]
        found: list[ValueMatch] = []
        start = 0
        while start < len(words):
            if self._is_particle(tokens[start]):
                start += 1
                continue
            length, match = next(self._matches_at(words, start, text), (1, None))
            if match and match not in found:
                found.append(match)
            start += length
        return found

    def find_all(self, text: str) -> list[ValueMatch]:
        """Finds the values in a text as `find` does, and also those that are not indexed.

        Those are in external tables, or are ids that the index had no room for. Each costs a search.
        """
        found = self.find(text)
        found += self._find_external(text, {_key(str(match.value)) for match in found})
        for word, _ in self._unindexed_ids(text):
            key = _key(word)
            if any(_key(str(match.value)) == key for match in found):
                continue
            if locations := [
                location for location in self._search_everywhere(key) or () if _key(location[2]) == key
            ]:
                found.append(self._match(locations, word))
        return found

    def find_exact(self, text: str) -> list[ValueMatch]:
        """The matches of a text that is itself a value, spelt as the data spells it."""
        return [match for match in self.find(text) if match.value == text]

    def find_partial(self, text: str) -> Sequence[tuple[str, Sequence[ValueMatch]]]:
        """Finds each word that is no value, with the values that it is a part of or, in Korean, begins with.

        It scans every value, and several parts of one prompt need the result, so that is cached.
        """
        return self._cached_partial_matches(text)

    def unknown_ids(self, text: str) -> list[UnknownId]:
        """Finds the words that are shaped like a column's ids, but that no table has."""
        found = []
        for word, ids in self._unindexed_ids(text):
            if not self._is_absent(word):
                continue
            # The nearest of some would not be the nearest.
            can_compare_all = len(ids) <= _MAX_IDS_COMPARED and not self._external
            near = difflib.get_close_matches(_key(word), ids, n=2) if can_compare_all else []
            table, column, _ = self._texts[(near or ids)[0]][0]
            found.append(UnknownId(word, table, column, tuple(map(self._spelling, near))))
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
        """Converts a value of the focus, which is always text, to the type that its column has."""
        holds_numbers = any(label == column for _, label, _ in self._number_ids)
        return int(value) if holds_numbers and value.isdecimal() else value

    def same_row(self, first: tuple[str, str], second: tuple[str, str]) -> bool:
        """Whether two (column, value) pairs name one thing, as in "the A1 watch"."""
        first_column, first_value = first
        second_column, second_value = second
        return any(
            frame.loc[frame[first_column] == first_value, second_column].isin([second_value]).any()
            for table, frame in self._tables.items()
            if self.is_unique(table, first_column) and self.is_unique(table, second_column)
        )

    def find_misspelled(self, text: str) -> list[ValueMatch]:
        """Finds the values that a capitalised word misses by one letter. Ids are never guessed."""
        found = []
        for word in dict.fromkeys(_PROPER_NAME.findall(text)[:_MAX_WORDS_READ]):
            key = _key(word)
            if self.find(word) or key in self._labels:
                continue
            near = [self._texts[variant] for variant in _one_letter_off(key) if variant in self._texts]
            if len(near) == 1 and self._is_absent(word):
                found.append(self._match(near[0], word))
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
        for word in words[:_MAX_WORDS_SEARCHED]:
            forms = [_key(form) for form in _base_forms(word)]
            if any(form in STOP_WORDS or any(form in name for name in known) for form in forms):
                continue
            for form in forms:
                if keys := [key for key in self._keys_with_part(form) if key not in matched]:
                    # In lower case, a word that many values share is just a word.
                    if len(keys) == 1 or not word.islower():
                        found.append((form, [self._match(self._texts[key], word) for key in keys]))
                    break
        return found

    def _unindexed_ids(self, text: str) -> list[tuple[str, list[str]]]:
        """Words shaped like some of the indexed ids, each with those ids."""
        found = []
        for word in dict.fromkeys(_WRITTEN_ID.findall(unicodedata.normalize("NFKC", text))):
            key = _key(word)
            shape = _ID.fullmatch(key)
            known = list(self._ids_by_letters.get(shape[1], ())) if shape else []
            if len(known) > 1 and key not in self._texts and key not in self._labels:
                found.append((word, known))
        return found[:_MAX_MATCHES]

    def _keys_with_part(self, part: str) -> list[str]:
        """The keys of some values that have `part`: in Korean anywhere, and otherwise as a whole word."""
        korean = is_korean(part)
        if len(part) < (2 if korean else 4) or part.isdecimal():
            return []
        keys = islice(self._texts, _MAX_VALUES_PER_COLUMN)
        containing = (key for key in keys if part in key and len(key) <= _MAX_NAME_CHARS)
        if not korean:
            containing = (
                key for key in containing if part in map(_key, WORD_PATTERN.findall(self._spelling(key)))
            )
        found = list(islice(containing, _MAX_MATCHES))
        # A Korean word may also be a value and one more syllable, as 한빛관 is for 한빛.
        if korean and not found and len(part) > 2 and part[:-1] in self._texts:
            return [part[:-1]]
        return found

    def _spelling(self, key: str) -> str:
        """How the data spells an indexed key."""
        _, _, value = self._texts[key][0]
        return value

    def _is_absent(self, word: str) -> bool:
        return _key(word) not in self._texts and self._search_everywhere(_key(word)) == []

    def _search_everywhere(self, key: str) -> list[ValueLocation] | None:
        loaded = self._cached_search(key)
        return self._external.containing(key) if self._external and loaded == [] else loaded

    def _find_external(self, text: str, found_keys: Collection[str]) -> list[ValueMatch]:
        if not self._external:
            return []
        known = {*found_keys, *self._labels}
        phrases = [
            phrase
            for phrase in candidate_phrases(text)
            if not any(_key(form) in known for form in _base_forms(phrase))
        ]
        names = [phrase for phrase in phrases if _looks_like_a_name(phrase, text)]
        by_key: dict[str, list[ValueLocation]] = defaultdict(list)
        for table, column, value in self._external.equal_to(text, phrases, names):
            if _words_name_value(WORD_PATTERN.findall(value), value, text):
                by_key[_key(value)].append((table, column, value))
        # Where two overlap, the longer wins.
        all_keys = {*by_key, *found_keys}
        return [
            self._match(locations, locations[0][2])
            for key, locations in by_key.items()
            if not any(key in other for other in all_keys - {key})
        ]

    def _search_loaded(self, key: str) -> list[ValueLocation] | None:
        """Some values that have `key` as a word, from every row. None if a column could not be searched."""
        # The key's characters with any separators between them: k7 finds "K-7 (old)", but not K70.
        pattern = f"(?:^|[^a-z0-9]){'[^a-z0-9]*'.join(key)}(?:$|[^0-9])"
        found = []
        for table, frame in self._tables.items():
            for label, column in frame.items():
                if column.dtype.kind not in "OU":
                    continue
                try:
                    texts = column.astype("str")
                    plain = texts if texts.str.isascii().all() else texts.str.normalize("NFKC")
                    matching = texts[plain.str.contains(pattern, case=False)].unique()
                except (TypeError, ValueError, NotImplementedError):
                    return None
                found += [(table, str(label), value) for value in sorted(matching, key=len)[:_MAX_MATCHES]]
        return found

    def _merge(self, index: _TableIndex) -> None:
        """Adds one table's index. That is left as it is, since the next `ValueIndex` may use it too."""
        shared = {key: self._texts[key] + index.texts[key] for key in self._texts.keys() & index.texts.keys()}
        self._texts |= index.texts
        self._texts |= shared
        for shape, ids in index.ids_by_letters.items():
            self._ids_by_letters[shape] |= ids
        self._number_ids += index.number_ids
        self._unique |= index.unique
        self._prefixes |= index.prefixes
        self._pseudonym_columns += index.pseudonym_columns

    def _index_table(self, table: str) -> _TableIndex:
        index = _TableIndex()
        for label, column in self._tables[table].items():
            self._index_column(index, table, str(label), column)
        index.prefixes = {key[:size] for key in index.texts for size in (1, _PREFIX_CHARS)}
        return index

    def _index_column(self, index: _TableIndex, table: str, label: str, column: pd.Series) -> None:
        if pd.api.types.is_integer_dtype(column) and is_code_label(label):
            ids = pd.Index(column.dropna().unique())
            index.number_ids.append((table, label, ids))
            if len(ids) == len(column) or self._is_unique_per_file(table, label, len(ids)):
                index.unique.add((table, label))
        elif column.dtype.kind in "OU":
            try:
                distinct = column.dropna().unique()
            except (TypeError, NotImplementedError):  # lists or records in cells
                return
            if len(distinct) == len(column) or self._is_unique_per_file(table, label, len(distinct)):
                index.unique.add((table, label))
            if len(distinct) > _MAX_PSEUDONYMS_INDEXED and _holds_only_pseudonyms(column):
                index.pseudonym_columns.append((table, label))
                return
            for value in distinct[:_MAX_VALUES_PER_COLUMN].tolist():
                if isinstance(value, str) and len(value) <= _MAX_VALUE_CHARS and (key := _key(value)):
                    if shape := _ID.fullmatch(key):
                        index.ids_by_letters[shape[1]][key] = None
                    index.texts.setdefault(key, []).append((table, label, value))

    def _is_unique_per_file(self, table: str, label: str, distinct: int) -> bool:
        """Whether no file has a value twice. An id still names one thing if each month's list has it."""
        frame = self._tables[table]
        file = self._file_columns.get(table)
        if file is None or file == label or distinct * frame[file].nunique() < len(frame):
            return False
        return not frame.duplicated([file, label]).any()

    def _matches_at(self, words: list[str], start: int, text: str) -> Iterator[tuple[int, ValueMatch]]:
        """The values that begin at a word, best first, each with the number of words that it takes."""
        if match := self._match_pseudonym(words, start):
            yield 1, match
        prefix = _key(words[start])[:_PREFIX_CHARS]
        # Most words begin no value. A word of its own may still be one once its ending is taken off.
        max_words = _MAX_VALUE_WORDS if prefix in self._prefixes else 1
        for length in range(min(max_words, len(words) - start), 0, -1):
            *leading, last = words[start : start + length]
            for form in _base_forms(last):
                written = [*leading, form]
                candidates = self._texts.get(_key("".join(written)), [])
                if locations := [
                    location for location in candidates if _words_name_value(written, location[2], text)
                ]:
                    yield length, self._match(locations, " ".join(written))
        if match := self._match_number_id(words, start):
            yield 1, match

    def _match_pseudonym(self, words: list[str], start: int) -> ValueMatch | None:
        """Looks in the columns that hold only pseudonyms. One is read as two words: "anon" and the rest."""
        if not self._pseudonym_columns:
            return None
        found = re.match(PSEUDONYM_PATTERN, "_".join(words[start : start + 2]))
        if not found:
            return None
        name = found[0]
        locations = [
            (table, column, name)
            for table, column in self._pseudonym_columns
            if (self._tables[table][column] == name).any()
        ]
        return self._match([*locations, *self._texts.get(_key(name), ())], name) if locations else None

    def _match(self, locations: list[ValueLocation], written: str) -> ValueMatch:
        """Of the spellings that share a key, picks the one that was written, or else the first."""
        spellings = [value for _, _, value in locations]
        spelling = written if written in spellings else spellings[0]
        columns = [(table, column) for table, column, value in locations if value == spelling]
        return ValueMatch(spelling, tuple(sorted(columns, key=lambda column: column not in self._unique)))

    def _match_number_id(self, words: list[str], position: int) -> ValueMatch | None:
        """Matches a bare number, which is an id only after a word that says so: "customer 17", "고객 17"."""
        word = words[position]
        if position == 0 or not word.isdecimal() or len(word) > _MAX_ID_DIGITS:
            return None
        cue = fold_text(words[position - 1])
        if cue in STOP_WORDS or len(cue) < 2:
            return None
        columns = [
            (table, label)
            for table, label, ids in self._number_ids
            if (cue in fold_text(label) or cue in fold_text(table)) and int(word) in ids
        ]
        return ValueMatch(int(word), tuple(columns)) if columns else None


def candidate_phrases(text: str) -> list[str]:
    """The runs of a few words that could each be a whole value, as written, with and without endings."""
    pieces = (piece.strip("\"'“”‘’()[],.?!:;") for piece in _AFTER_A_QUOTE.sub(" ", text).split())
    words = list(filter(None, pieces))[:_MAX_WORDS_SEARCHED]
    found: dict[str, None] = {}
    for length in range(1, _MAX_PHRASE_WORDS + 1):
        for start in range(len(words) - length + 1):
            *leading, last = words[start : start + length]
            if fold_text(words[start]) in STOP_WORDS or fold_text(last) in STOP_WORDS:
                continue
            without_possessive = re.sub(r"['’]s$", "", last)
            # A Korean particle may follow a word in any script.
            without_particle = re.sub(r"(?<=[A-Za-z\d])[가-힣]+$", "", last)
            for form in (*_base_forms(without_possessive), without_particle):
                found[" ".join([*leading, form])] = None
    return [phrase for phrase in found if 1 < len(phrase) <= _MAX_VALUE_CHARS and phrase.isprintable()]


def _looks_like_a_name(phrase: str, text: str) -> bool:
    """Whether a phrase is in quotes, is shaped like an id, or has capitals that no sentence's start needs."""
    is_quoted = re.search(rf"[\"'“‘]{re.escape(phrase)}[\"'”’]", text)
    is_capitalised = all(word[0].isupper() for word in phrase.split())
    is_a_proper_noun = is_capitalised and re.search(rf"[^.?!] {re.escape(phrase)}", text)
    return bool(is_quoted or is_a_proper_noun or _WRITTEN_ID.fullmatch(phrase))


def _holds_only_pseudonyms(column: pd.Series) -> bool:
    return column.dtype == "str" and bool(column.dropna().str.fullmatch(PSEUDONYM_PATTERN).all())


def _tokenize(text: str) -> list[re.Match[str]]:
    return list(WORD_PATTERN.finditer(unicodedata.normalize("NFKC", text)))


def _key(text: str) -> str:
    """The text without case, spaces or punctuation, so that "smart watch" finds "Smartwatch"."""
    return _SEPARATORS.sub("", fold_text(text))


@lru_cache(maxsize=4_096)
def _base_forms(word: str) -> list[str]:
    """The word, and what it may be without its Korean particles or its English plural."""
    if is_korean(word):
        return noun_candidates(word)
    singular = [re.sub(end, to, word, flags=re.IGNORECASE) for end, to in _PLURALS]
    return [word, *(form for form in singular if len(form) > 2 and form != word)]


def _one_letter_off(word: str) -> set[str]:
    """The words that one added, changed or dropped letter makes. The first letter is trusted."""
    variants = set()
    for position in range(1, len(word) + 1):
        head, tail = word[:position], word[position:]
        for letter in ("", *string.ascii_lowercase):
            variants.add(head + letter + tail)
            variants.add(head + letter + tail[1:])
    return variants


def _words_name_value(written: list[str], value: str, text: str) -> bool:
    """Whether words with a value's key really name that value.

    It rules out accidents: "in" is not Indiana's IN, "a 1" is not A1, and 15 is not the code 1.5.
    """
    key = _key(value)
    if key.isdecimal():
        return len(key) > 2 and value in text and (value.startswith("0") or len(key) > 4)
    if len(key) == 1 and not is_korean(key):
        is_a_capital = written == [value] and value.isupper() and value not in "AI"
        return is_a_capital or any(f"{quote}{value}{quote}" in text for quote in "'\"")
    is_two_letters = len(key) < 3 and key.isascii() and key.isalpha()
    if is_two_letters or all(fold_text(word) in STOP_WORDS for word in written):
        return written == [value] and value.isupper()
    if len(written) > len(WORD_PATTERN.findall(value)):
        return not any(fold_text(word) in STOP_WORDS for word in written)
    return True
