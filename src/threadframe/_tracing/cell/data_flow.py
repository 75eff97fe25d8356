"""Follow data and typed numbers through a cell's syntax tree, without running it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import replace

from threadframe._tracing.cell import library_calls
from threadframe._tracing.cell.provenance import (
    DATA,
    DRAWING,
    NEUTRAL,
    UNKNOWN,
    Provenance,
    arithmetic_provenance,
    as_label,
    as_rows,
    as_scenarios,
    collection_provenance,
    computed_provenance,
    item_provenance,
    literal_provenance,
    merged_provenance,
)

MAX_STEPS = 20_000

Scope = dict[str, Provenance]


class CellTooComplex(Exception):
    """The cell takes more than MAX_STEPS to follow."""


class DataFlowAnalyzer:
    """After `run`: what the cell printed, its result, and the names that it assigned or changed."""

    def __init__(
        self, grounded: Callable[[str], bool], imported: Callable[[str], bool], sql: Provenance | None
    ) -> None:
        self.printed: list[Provenance] = []
        self.result = NEUTRAL
        self.names: Scope = {}
        self._grounded = grounded
        self._imported = imported
        self._sql = sql
        self._locals: list[Scope] = []
        self._returned: list[Provenance] = []
        self._active: list[ast.AST] = []
        self._data_decides = False
        self._steps = 0

    def run(self, tree: ast.Module) -> None:
        for statement in tree.body:
            self.result = self._statement(statement)
        printed = list(self.printed)
        # A later cell may call these, so each stands for what it returns.
        for name, origin in list(self.names.items()):
            if origin.function:
                returned = self._invoke(origin.function, [], {})
                self.names[name] = returned if returned.data else UNKNOWN
        self.printed = printed

    def _statement(self, node: ast.stmt) -> Provenance:
        match node:
            case ast.Expr(value):
                return self._value(value)
            case ast.Assign(targets, value):
                origin = self._value(value)
                for target in targets:
                    origin = self._assign(target, self._tallied(target, value, origin))
                return origin
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._assign(target, self._value(value))
            case ast.AugAssign(target, operator, value):
                update = ast.BinOp(target, operator, value)
                return self._assign(target, self._tallied(target, update, self._value(update)))
            case ast.For(target, items, body, otherwise):
                source = self._value(items)
                self._assign(target, item_provenance(source))
                # Twice, so that what one pass assigns reaches the next.
                self._branches(source, [body + body + otherwise, []])
            case ast.While(test, body, otherwise):
                self._branches(self._value(test), [body + body + otherwise, []])
            case ast.If(test, body, otherwise):
                return self._branches(self._value(test), [body, otherwise])
            case ast.Try(body, handlers, otherwise, final):
                result = self._branches(NEUTRAL, [body + otherwise, *(handler.body for handler in handlers)])
                self._block(final)
                return result
            case ast.Match(subject, cases):
                return self._branches(self._value(subject), [case.body for case in cases])
            case ast.With(items, body):
                for item in items:
                    origin = self._value(item.context_expr)
                    if item.optional_vars:
                        self._assign(item.optional_vars, origin)
                return self._block(body)
            case ast.FunctionDef(name):
                self._scope[name] = Provenance(function=node)
            case ast.ClassDef(name):
                self._scope[name] = UNKNOWN
            case ast.Return(ast.expr() as value):
                self._returned.append(self._value(value))
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                for alias in aliases:
                    path = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                    self._scope[alias.asname or alias.name.partition(".")[0]] = (
                        library_calls.import_provenance(path)
                    )
        return NEUTRAL

    def _block(self, body: list[ast.stmt]) -> Provenance:
        results = [self._statement(statement) for statement in body]
        return results[-1] if results else NEUTRAL

    def _branches(self, test: Provenance, bodies: list[list[ast.stmt]]) -> Provenance:
        scope, decided = self._scope, self._data_decides
        self._data_decides |= test.data
        start, ends, results = dict(scope), [], []
        for body in bodies:
            results.append(self._block(body))
            ends.append(dict(scope))
            scope.clear()
            scope.update(start)
        for name in {name for end in ends for name in end}:
            origins = [end[name] for end in ends if name in end]
            scope[name] = origins[0] if all(o is origins[0] for o in origins) else _either(test, origins)
        self._data_decides = decided
        return merged_provenance(*results)

    def _tallied(self, target: ast.expr, value: ast.expr, origin: Provenance) -> Provenance:
        """`n += 1` counts the data when the data decides how often it runs."""
        if self._data_decides and isinstance(value, ast.BinOp) and not origin.bundle:
            name = _root(target)
            if any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(value)):
                return computed_provenance(origin, DATA)
        return origin

    @property
    def _scope(self) -> Scope:
        return self._locals[-1] if self._locals else self.names

    def _holder(self, name: str) -> Scope:
        return next((scope for scope in reversed(self._locals) if name in scope), self.names)

    def _name(self, name: str) -> Provenance:
        if name in (scope := self._holder(name)):
            return scope[name]
        if name == "sql" and self._sql:
            return self._sql
        if not self._grounded(name):
            return library_calls.unassigned_name_provenance(name)
        return library_calls.import_provenance(name) if self._imported(name) else DATA

    def _assign(self, target: ast.expr, origin: Provenance) -> Provenance:
        match target:
            case ast.Name(name):
                self._scope[name] = origin
            case ast.Tuple(elements) | ast.List(elements):
                positional = not any(isinstance(element, ast.Starred) for element in elements)
                for position, element in enumerate(elements):
                    self._assign(
                        element, (positional and origin.parts.get(position)) or item_provenance(origin)
                    )
            case ast.Starred(value):
                self._assign(value, origin)
            case ast.Subscript(ast.Name(name), ast.Constant(str() as key)):
                old = self._name(name)
                if scenarios := as_scenarios(old, origin):
                    self._holder(name)[name] = scenarios
                    return scenarios
                if old.data and origin.bundle and not old.bundle:
                    origin = as_rows(origin)
                whole = self._change(target, origin)
                # A column of ones is there to be counted, so it stands for the rows.
                part = DATA if old.data and origin.constant == 1 else origin
                self._holder(name)[name] = replace(whole, parts={**old.parts, key: part})
                return whole
            case ast.Subscript() | ast.Attribute():
                return self._change(target, origin)
        return origin

    def _change(self, target: ast.expr, added: Provenance) -> Provenance:
        name = _root(target)
        if name is None:
            return added
        old = self._name(name)
        if old is DRAWING or (old is NEUTRAL and name in ("pd", "np")):
            # Setting an option of a library.
            return NEUTRAL
        new = merged_provenance(old, added, DATA if self._data_decides and old.bundle else NEUTRAL)
        self._holder(name)[name] = new = replace(new, bundle=old.bundle)
        return new

    def _value(self, node: ast.expr) -> Provenance:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise CellTooComplex
        match node:
            case ast.Constant(value):
                return literal_provenance(value)
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute(value, name):
                base = self._value(value)
                return (
                    UNKNOWN
                    if name == "random" and not base.data
                    else base.parts.get(name, item_provenance(base))
                )
            case ast.Subscript(value, key):
                base, chosen = self._value(value), self._value(key)
                return base.parts.get(chosen.constant, item_provenance(base))
            case ast.BinOp(left, operator, right):
                return arithmetic_provenance(self._value(left), operator, self._value(right))
            case ast.UnaryOp(operator, value):
                origin = self._value(value)
                if isinstance(operator, ast.USub) and isinstance(origin.constant, int | float):
                    return replace(origin, constant=-origin.constant)
                return origin
            case ast.Compare(left, _, others):
                test = computed_provenance(*self._values([left, *others]))
                return test if test.data else NEUTRAL
            case ast.BoolOp(_, values):
                return merged_provenance(*self._values(values))
            case ast.IfExp(test, first, second):
                return _either(self._value(test), self._values([first, second]))
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                items = self._values(elements)
                return replace(collection_provenance(items), parts=dict(enumerate(items)))
            case ast.Dict(keys, values):
                labels, items = [self._value(key) if key else NEUTRAL for key in keys], self._values(values)
                pairs = zip(labels, items, strict=True)
                parts = {label.constant: item for label, item in pairs if label.constant is not None}
                if all(item.data for item in items):
                    labels = [as_label(label) for label in labels]
                return replace(collection_provenance([*labels, *items]), parts=parts)
            case ast.JoinedStr(values):
                return self._formatted(values)
            case ast.FormattedValue(value) | ast.Starred(value):
                return self._value(value)
            case ast.NamedExpr(target, value):
                return self._assign(target, self._value(value))
            case ast.Yield(ast.expr() as value) | ast.YieldFrom(value):
                self._returned.append(self._value(value))
            case ast.Lambda():
                return Provenance(function=node)
            case ast.ListComp(item, loops) | ast.SetComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._comprehension([item], loops)
            case ast.DictComp(key, item, loops):
                return self._comprehension([key, item], loops)
            case ast.Call():
                return self._call(node)
        return NEUTRAL

    def _values(self, nodes: Iterable[ast.expr]) -> list[Provenance]:
        return [self._value(node) for node in nodes]

    def _formatted(self, nodes: list[ast.expr]) -> Provenance:
        pieces = self._values(nodes)
        # With its text around it, the 3 of f"Top {n}" can be told from a 3 in the result.
        for position in range(1, len(pieces)):
            text, piece = pieces[position - 1].constant, pieces[position]
            if isinstance(text, str) and isinstance(piece.constant, int | float):
                typed = frozenset(replace(number, before=text[-6:]) for number in piece.typed)
                pieces[position] = replace(piece, typed=typed)
        return collection_provenance(pieces)

    def _comprehension(self, items: list[ast.expr], loops: list[ast.comprehension]) -> Provenance:
        self._locals.append({})
        deciders = []
        for loop in loops:
            source = self._value(loop.iter)
            self._assign(loop.target, item_provenance(source))
            deciders += [source, *self._values(loop.ifs)]
        origin = _either(collection_provenance(deciders), self._values(items))
        self._locals.pop()
        return replace(origin, bundle=True)

    def _call(self, node: ast.Call) -> Provenance:
        arguments = self._values(node.args)
        keywords = {keyword.arg or "": self._value(keyword.value) for keyword in node.keywords}
        is_method = isinstance(node.func, ast.Attribute)
        owner = self._value(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        if owner is DRAWING:
            return DRAWING
        if owner is self._sql and not is_method:
            return item_provenance(owner)
        if owner.function and not is_method:
            return self._invoke(owner.function, arguments, keywords)
        given = [*arguments, *keywords.values()]
        subject = (
            DATA if any(origin.data for origin in (owner, *given)) else computed_provenance(owner, *given)
        )
        given = [self._invoke(o.function, [subject] * 2, {}) if o.function else o for o in given]
        if name in library_calls.PRINTERS and not owner.data:
            self.printed.append(collection_provenance(given))
            return self.printed[-1]
        if name in library_calls.DATES_AND_COUNTERS or name in library_calls.CRITICAL_VALUES:
            return DATA if subject.data else NEUTRAL
        if owner == NEUTRAL:
            return library_calls.library_call_provenance(name, given)
        if not is_method or owner == UNKNOWN:
            # A function of an earlier cell, or of a module that it imported.
            return (
                computed_provenance(owner, *given)
                if name not in library_calls.VALUE_INSERTING_METHODS
                else merged_provenance(owner, *given)
            )
        return self._method(node, name, owner, given)

    def _method(self, node: ast.Call, name: str, owner: Provenance, given: list[Provenance]) -> Provenance:
        if name == "info":
            self.printed.append(owner)
        if name in ("insert", "get") and node.args:
            # The first argument is a position or a key.
            given = [DATA if given[0].data and name == "insert" else NEUTRAL, *given[1:]]
        in_place = any(keyword.arg == "inplace" for keyword in node.keywords)
        # Series.add is arithmetic, while set.add changes its object.
        mutates = name in library_calls.MUTATING_METHODS and (owner.bundle or name != "add")
        if mutates or (in_place and name in library_calls.VALUE_INSERTING_METHODS):
            return self._change(node.func, merged_provenance(*given))
        if name == "assign" and (scenarios := as_scenarios(owner, merged_provenance(*given))):
            return scenarios
        if name == "assign" and owner.data:
            given = [as_rows(origin) if origin.bundle else origin for origin in given]
        if name in library_calls.VALUE_INSERTING_METHODS:
            return merged_provenance(owner, *given)
        if owner.data:
            return item_provenance(owner)
        return (
            computed_provenance(owner)
            if name not in ("items", "values", "keys", "strip", "copy")
            else item_provenance(owner)
        )

    def _invoke(
        self, node: ast.FunctionDef | ast.Lambda, arguments: list[Provenance], keywords: Scope
    ) -> Provenance:
        if node in self._active:
            return computed_provenance(*arguments, *keywords.values())
        spec = node.args
        positional = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
        scope = dict.fromkeys(positional, NEUTRAL)
        scope |= zip(reversed(positional), reversed(self._values(spec.defaults)), strict=False)
        for parameter, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True):
            scope[parameter.arg] = self._value(default) if default else NEUTRAL
        scope |= {**dict(zip(positional, arguments, strict=False)), **keywords}
        for rest, given in ((spec.vararg, arguments[len(positional) :]), (spec.kwarg, keywords.values())):
            if rest:
                scope[rest.arg] = collection_provenance(given)
        outer, self._returned = self._returned, []
        self._locals.append(scope)
        self._active.append(node)
        if isinstance(node, ast.Lambda):
            self._returned.append(self._value(node.body))
        else:
            self._block(node.body)
        self._active.pop()
        self._locals.pop()
        returned, self._returned = self._returned, outer
        return returned[0] if len(returned) == 1 else merged_provenance(*returned)


def _either(test: Provenance, origins: list[Provenance]) -> Provenance:
    """One of several values. The data's choice between 12 and 13 is still typed; 0 or 1 is a flag."""
    flags = all(number.size in (0, 1) for origin in origins for number in origin.typed)
    return merged_provenance(*origins, DATA if test.data and flags else NEUTRAL)


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
