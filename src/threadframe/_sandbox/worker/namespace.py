"""Holds a cell's globals, and knows what was put there, what the cell read, and what it changed."""

from __future__ import annotations

import ast
import dis
import importlib
import io
import pickle
import sys
import types
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import cloudpickle
import pandas as pd

from threadframe._sandbox import cell_syntax
from threadframe._sandbox.cell_records import Variable
from threadframe._sandbox.codec.decoding import Decoder
from threadframe._sandbox.codec.encoding import Encoder
from threadframe._sandbox.worker import display

CELL_FILE = "<cell>"
FUNCTION_FILE = "<saved function>"


class Namespace(dict[str, Any]):
    """A cell's globals.

    It records reads as they happen, so a table that the cell replaced before reading it does not count.
    """

    def __init__(self, tree: ast.Module) -> None:
        super().__init__(__name__="__main__")
        self.provided: dict[str, Any] = {}
        self.read: dict[str, None] = {}
        self._tree = tree
        self._snapshots: dict[str, Any] = {}
        self._sources: dict[types.FunctionType, str] = {}

    def __getitem__(self, name: str) -> Any:
        value = dict.__getitem__(self, name)
        if name in self.provided and self.provided[name] is value:
            self.read[name] = None
        return value

    def provide(self, name: str, value: Any) -> None:
        """Binds a name before the cell runs."""
        self[name] = self.provided[name] = value

    def provide_table(self, name: str, table: pd.DataFrame) -> None:
        """Binds a copy of a source table, so that a change to it can be seen."""
        self.provide(name, table.copy(deep=False))
        self._snapshots[name] = table

    def restore(self, name: str, data: bytearray) -> Decoder:
        """Binds a stored variable, and returns its decoder, which has the facts stored beside it."""
        stored = _TrustingDecoder(data, self)
        value = stored.get()
        self._snapshots[name] = (
            value.copy(deep=False) if _copies_on_write(value) else self._fingerprint(value)
        )
        self.provide(name, value)
        return stored

    def changed(self) -> dict[str, Any]:
        """Every name that the cell bound to something new or altered in place."""
        return {
            name: value
            for name, value in self.items()
            if _is_variable_name(name) and not self._is_unchanged(name, value)
        }

    def store(self, value: Any, *, lenient: bool = False, **facts: Any) -> Variable:
        """Encodes a value, with `facts` beside it."""
        encoder = Encoder(self, lenient=lenient, packs=True)
        data = encoder.encode(value, **facts)
        return Variable(data, display.summarise(value), tuple(dict.fromkeys(encoder.needs)))

    def source_of(self, function: types.FunctionType, needs: list[str]) -> str | None:
        """The function's source, if it can be stored as such. Adds the names that it uses to `needs`."""
        if source := self._find_source(function):
            needs += cell_syntax.free_names(source)
            if cell_syntax.may_draw(source):
                needs.append("plt")
        return source

    def pickle(self, value: Any, needs: list[str]) -> bytes:
        """Pickles a value. Adds the globals that its functions use to `needs`."""
        stream = io.BytesIO()
        _Pickler(stream, self, needs).dump(value)
        return stream.getvalue()

    def define(self, source: str) -> types.FunctionType:
        """Makes a saved function again, looking up its globals here as the original did."""
        module = compile(source, FUNCTION_FILE, "exec", dont_inherit=True)
        code = next(constant for constant in module.co_consts if isinstance(constant, types.CodeType))
        function = types.FunctionType(code, self)
        self._sources[function] = source
        return function

    def _is_unchanged(self, name: str, value: Any) -> bool:
        if name not in self.provided or self.provided[name] is not value:
            return False
        if name not in self._snapshots or name not in self.read:
            return True
        snapshot = self._snapshots[name]
        if isinstance(snapshot, bytes | None):
            return snapshot == self._fingerprint(value)
        try:
            same_labels = all(old.identical(new) for old, new in zip(snapshot.axes, value.axes, strict=True))
            same_name = isinstance(value, pd.DataFrame) or snapshot.name is value.name
            return same_labels and same_name and _same_values(snapshot, value)
        except (TypeError, ValueError):
            return False

    def _fingerprint(self, value: Any) -> bytes | None:
        try:
            return Encoder(self).encode(value)
        except Exception:
            return None

    def _find_source(self, function: types.FunctionType) -> str | None:
        """Finds the function's source in the cell. It outlives a Python upgrade, as bytecode does not.

        A closure has no source of its own.
        """
        code = function.__code__
        if function in self._sources or code.co_filename != CELL_FILE or function.__closure__:
            return self._sources.get(function)
        found = [
            node
            for node in ast.walk(self._tree)
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and node.lineno == code.co_firstlineno
            and getattr(node, "name", "<lambda>") == code.co_name
        ]
        if len(found) != 1 or vars(function):
            return None
        # Defaults are stored as values, and annotations would only drag in more names.
        bare: Any = ast.parse(ast.unparse(found[0])).body[0]
        definition: Any = bare.value if isinstance(bare, ast.Expr) else bare
        definition.returns = None
        definition.args.defaults = []
        definition.args.kw_defaults = [None] * len(definition.args.kwonlyargs)
        for argument in ast.walk(definition.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        return ast.unparse(bare)


class Tables(Mapping[str, pd.DataFrame]):
    """A cell's `tables`. It lists no table that another holds, so that a loop counts no row twice."""

    def __init__(
        self, tables: Mapping[str, pd.DataFrame], unlisted: Collection[str], read: dict[str, None]
    ) -> None:
        self._tables = tables
        self._listed = [name for name in tables if name not in unlisted]
        self._read = read

    def __getitem__(self, name: str) -> pd.DataFrame:
        table = self._tables[name]
        self._read[name] = None
        return table.copy(deep=False)

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def __repr__(self) -> str:
        return f"tables: {', '.join(self)}"

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Links a closure or a method to the next cell's globals. A copy of them would hold a stale table."""

    def __init__(self, stream: io.BytesIO, namespace: Namespace, needs: list[str]) -> None:
        super().__init__(stream, protocol=5)
        self._namespace = namespace
        self._needs = needs

    def persistent_id(self, value: Any) -> str | None:
        return "globals" if value is self._namespace else None

    def reducer_override(self, value: Any) -> Any:
        recipe = super().reducer_override(value)
        if not (isinstance(value, types.FunctionType) and value.__globals__ is self._namespace):
            return recipe
        make, (code, _, *arguments), (attributes, slots), *rest = recipe
        self._needs += _global_names(code)
        state = (attributes, slots | {"__globals__": {}})
        return make, (code, self._namespace, *arguments), state, *rest


class _Unpickler(pickle.Unpickler):
    """Links what `_Pickler` wrote to this cell's globals."""

    def __init__(self, data: memoryview, namespace: Namespace) -> None:
        super().__init__(io.BytesIO(data))
        self._namespace = namespace

    def persistent_load(self, key: Any) -> Namespace:
        return self._namespace


def _global_names(code: types.CodeType) -> list[str]:
    found = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return found + [name for inner_code in inner for name in _global_names(inner_code)]


class _TrustingDecoder(Decoder):
    """A decoder that runs stored code, which only a cell's own process may do."""

    def __init__(self, data: bytearray, namespace: Namespace) -> None:
        super().__init__(data)
        self._namespace = namespace

    def _decode_code(self, tag: str, content: Any) -> Any:
        if tag == "module":
            return importlib.import_module(content)
        if tag == "function":
            function = self._namespace.define(content[0])
            function.__defaults__, function.__kwdefaults__ = self._decode(content[1:])
            return function
        blob, python, _ = content
        if python not in (None, sys.implementation.cache_tag):
            raise ValueError("it was saved by another version of Python")
        return _Unpickler(self._blobs[blob], self._namespace).load()


def _is_variable_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and name != "_" and not name.startswith("__")


def _copies_on_write(value: Any) -> bool:
    """Whether a shallow copy is a true snapshot. It is not of a column of lists, which change in place."""
    if not isinstance(value, pd.DataFrame | pd.Series):
        return False
    dtypes = value.dtypes if isinstance(value, pd.DataFrame) else [value.dtype]
    return not any(map(pd.api.types.is_object_dtype, dtypes))


def _same_values(snapshot: Any, after: Any) -> bool:
    """Whether the values are equal. Shared memory is not compared, so an unchanged table costs nothing."""
    try:
        if all(
            _same_memory(old.values, new.values) and old.mgr_locs.indexer == new.mgr_locs.indexer
            for old, new in zip(snapshot._mgr.blocks, after._mgr.blocks, strict=True)
        ):
            return True
    except (AttributeError, ValueError):
        pass  # pandas has rearranged the frame, or its internals.
    return bool(snapshot.equals(after))


def _same_memory(old: Any, new: Any) -> bool:
    if hasattr(old, "_pa_array"):
        return old._pa_array is new._pa_array
    old, new = getattr(old, "_ndarray", old), getattr(new, "_ndarray", new)
    return bool(old.__array_interface__ == new.__array_interface__)
