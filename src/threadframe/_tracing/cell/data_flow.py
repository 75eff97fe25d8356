"""Follows data and hardcoded numbers through a cell's syntax tree, without running it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import replace

from threadframe._tracing.cell import library_calls
from threadframe._tracing.cell.provenance import (
    CONTEXT_CHARS,
    DATA,
    DRAWING,
    NEUTRAL,
    UNKNOWN,
    Provenance,
    arithmetic_provenance,
    as_label,
    as_table,
    collection_provenance,
    computed_provenance,
    item_provenance,
    literal_provenance,
    merged_provenance,
    rate_table_provenance,
)

MAX_STEPS = 20_000

Scope = dict[str, Provenance]


class CellTooComplex(Exception):
    """The cell takes more than MAX_STEPS to follow."""


class DataFlowAnalyzer:
    """An abstract interpreter that works out the `Provenance` of each value in a cell.

    After `run`, it has that of what the cell `printed`, of its `result`, and of the `names` that it assigned
    or changed. The arguments are those of `judge_cell`.
    """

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
        self._call_stack: list[ast.AST] = []
        # Whether the data decides if, or how often, the current statement runs.
        self._data_decides = False
        self._steps = 0

    def run(self, tree: ast.Module) -> None:
        """Follows a cell to its end. Raises `CellTooComplex` if that takes too long."""
        for statement in tree.body:
            self.result = self._run_statement(statement)
        printed = list(self.printed)
        # A later cell may call these, so each stands for what it returns.
        for name, origin in list(self.names.items()):
            if origin.function:
                returned = self._invoke(origin.function, [], {})
                self.names[name] = returned if returned.has_data else UNKNOWN
        self.printed = printed

    def _run_statement(self, node: ast.stmt) -> Provenance:
        match node:
            case ast.Expr(value):
                return self._evaluate(value)
            case ast.Assign(targets, value):
                origin = self._evaluate(value)
                for target in targets:
                    origin = self._assign(target, self._with_tally(target, value, origin))
                return origin
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._assign(target, self._evaluate(value))
            case ast.AugAssign(target, operator, value):
                update = ast.BinOp(target, operator, value)
                return self._assign(target, self._with_tally(target, update, self._evaluate(update)))
            case ast.For(target, items, body, otherwise):
                source = self._evaluate(items)
                self._assign(target, item_provenance(source))
                # Twice, so that what one pass assigns reaches the next.
                self._run_branches(source, [body + body + otherwise, []])
            case ast.While(test, body, otherwise):
                self._run_branches(self._evaluate(test), [body + body + otherwise, []])
            case ast.If(test, body, otherwise):
                return self._run_branches(self._evaluate(test), [body, otherwise])
            case ast.Try(body, handlers, otherwise, final):
                result = self._run_branches(
                    NEUTRAL, [body + otherwise, *(handler.body for handler in handlers)]
                )
                self._run_block(final)
                return result
            case ast.Match(subject, cases):
                return self._run_branches(self._evaluate(subject), [case.body for case in cases])
            case ast.With(items, body):
                for item in items:
                    origin = self._evaluate(item.context_expr)
                    if item.optional_vars:
                        self._assign(item.optional_vars, origin)
                return self._run_block(body)
            case ast.FunctionDef(name):
                self._scope[name] = Provenance(function=node)
            case ast.ClassDef(name):
                self._scope[name] = UNKNOWN
            case ast.Return(ast.expr() as value):
                self._returned.append(self._evaluate(value))
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                for alias in aliases:
                    path = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                    name = alias.asname or alias.name.partition(".")[0]
                    self._scope[name] = library_calls.import_provenance(path)
        return NEUTRAL

    def _run_block(self, body: list[ast.stmt]) -> Provenance:
        results = [self._run_statement(statement) for statement in body]
        return results[-1] if results else NEUTRAL

    def _run_branches(self, test: Provenance, bodies: list[list[ast.stmt]]) -> Provenance:
        """Follows each body from the same start, and merges what they assign."""
        scope = self._scope
        start = dict(scope)
        data_decided = self._data_decides
        self._data_decides |= test.has_data
        results = []
        ends = []
        for body in bodies:
            results.append(self._run_block(body))
            ends.append(dict(scope))
            scope.clear()
            scope.update(start)
        for name in {name for end in ends for name in end}:
            origins = [end[name] for end in ends if name in end]
            is_agreed = all(origin is origins[0] for origin in origins)
            scope[name] = origins[0] if is_agreed else _choice_provenance(test, origins)
        self._data_decides = data_decided
        return merged_provenance(*results)

    def _with_tally(self, target: ast.expr, value: ast.expr, origin: Provenance) -> Provenance:
        """The provenance of an assigned value. `n += 1` counts data if the data decides how often it runs."""
        if self._data_decides and isinstance(value, ast.BinOp) and not origin.is_container:
            name = _root_name(target)
            if any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(value)):
                return computed_provenance(origin, DATA)
        return origin

    @property
    def _scope(self) -> Scope:
        return self._locals[-1] if self._locals else self.names

    def _scope_of(self, name: str) -> Scope:
        return next((scope for scope in reversed(self._locals) if name in scope), self.names)

    def _look_up(self, name: str) -> Provenance:
        if name in (scope := self._scope_of(name)):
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
                has_star = any(isinstance(element, ast.Starred) for element in elements)
                parts = {} if has_star else origin.parts
                for position, element in enumerate(elements):
                    self._assign(element, parts.get(position) or item_provenance(origin))
            case ast.Starred(value):
                self._assign(value, origin)
            case ast.Subscript(ast.Name(name), ast.Constant(str() as key)):
                return self._assign_column(target, name, key, origin)
            case ast.Subscript() | ast.Attribute():
                return self._mutate(target, origin)
        return origin

    def _assign_column(self, target: ast.expr, name: str, key: str, origin: Provenance) -> Provenance:
        """Follows `name["key"] = value`, for a table or a dict."""
        old = self._look_up(name)
        if scenarios := rate_table_provenance(old, origin):
            self._scope_of(name)[name] = scenarios
            return scenarios
        if old.has_data and origin.is_container and not old.is_container:
            origin = as_table(origin)
        whole = self._mutate(target, origin)
        # A column of ones is there to be counted, so it stands for the rows.
        part = DATA if old.has_data and origin.constant == 1 else origin
        self._scope_of(name)[name] = replace(whole, parts={**old.parts, key: part})
        return whole

    def _mutate(self, target: ast.expr, added: Provenance) -> Provenance:
        """Puts a value into the variable that `target` is a part of."""
        name = _root_name(target)
        if name is None:
            return added
        old = self._look_up(name)
        if old is DRAWING or (old is NEUTRAL and name in ("pd", "np")):
            # Setting an option of a library.
            return NEUTRAL
        merged = merged_provenance(old, added, DATA if self._data_decides and old.is_container else NEUTRAL)
        new = replace(merged, is_container=old.is_container)
        self._scope_of(name)[name] = new
        return new

    def _evaluate(self, node: ast.expr) -> Provenance:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise CellTooComplex
        match node:
            case ast.Constant(value):
                return literal_provenance(value)
            case ast.Name(name):
                return self._look_up(name)
            case ast.Attribute(value, name):
                base = self._evaluate(value)
                if name == "random" and not base.has_data:
                    return UNKNOWN
                return base.parts.get(name, item_provenance(base))
            case ast.Subscript(value, key):
                base = self._evaluate(value)
                return base.parts.get(self._evaluate(key).constant, item_provenance(base))
            case ast.BinOp(left, operator, right):
                return arithmetic_provenance(self._evaluate(left), operator, self._evaluate(right))
            case ast.UnaryOp(operator, value):
                origin = self._evaluate(value)
                if isinstance(operator, ast.USub) and isinstance(origin.constant, int | float):
                    return replace(origin, constant=-origin.constant)
                return origin
            case ast.Compare(left, _, others):
                test = computed_provenance(*self._evaluate_all([left, *others]))
                return test if test.has_data else NEUTRAL
            case ast.BoolOp(_, values):
                return merged_provenance(*self._evaluate_all(values))
            case ast.IfExp(test, first, second):
                return _choice_provenance(self._evaluate(test), self._evaluate_all([first, second]))
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                items = self._evaluate_all(elements)
                return replace(collection_provenance(items), parts=dict(enumerate(items)))
            case ast.Dict(keys, values):
                return self._evaluate_dict(keys, values)
            case ast.JoinedStr(values):
                return self._evaluate_f_string(values)
            case ast.FormattedValue(value) | ast.Starred(value):
                return self._evaluate(value)
            case ast.NamedExpr(target, value):
                return self._assign(target, self._evaluate(value))
            case ast.Yield(ast.expr() as value) | ast.YieldFrom(value):
                self._returned.append(self._evaluate(value))
            case ast.Lambda():
                return Provenance(function=node)
            case ast.ListComp(item, loops) | ast.SetComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._evaluate_comprehension([item], loops)
            case ast.DictComp(key, item, loops):
                return self._evaluate_comprehension([key, item], loops)
            case ast.Call():
                return self._evaluate_call(node)
        return NEUTRAL

    def _evaluate_all(self, nodes: Iterable[ast.expr]) -> list[Provenance]:
        return [self._evaluate(node) for node in nodes]

    def _evaluate_dict(self, keys: list[ast.expr | None], values: list[ast.expr]) -> Provenance:
        labels = [self._evaluate(key) if key else NEUTRAL for key in keys]
        items = self._evaluate_all(values)
        pairs = zip(labels, items, strict=True)
        parts = {label.constant: item for label, item in pairs if label.constant is not None}
        if all(item.has_data for item in items):
            labels = [as_label(label) for label in labels]
        return replace(collection_provenance([*labels, *items]), parts=parts)

    def _evaluate_f_string(self, nodes: list[ast.expr]) -> Provenance:
        pieces = self._evaluate_all(nodes)
        # With its text around it, the 3 of f"Top {n}" can be told from a 3 in the result.
        for position in range(1, len(pieces)):
            text = pieces[position - 1].constant
            piece = pieces[position]
            if isinstance(text, str) and isinstance(piece.constant, int | float):
                numbers = frozenset(
                    replace(number, before=text[-CONTEXT_CHARS:]) for number in piece.hardcoded
                )
                pieces[position] = replace(piece, hardcoded=numbers)
        return collection_provenance(pieces)

    def _evaluate_comprehension(self, items: list[ast.expr], loops: list[ast.comprehension]) -> Provenance:
        self._locals.append({})
        conditions = []
        for loop in loops:
            source = self._evaluate(loop.iter)
            self._assign(loop.target, item_provenance(source))
            conditions += [source, *self._evaluate_all(loop.ifs)]
        origin = _choice_provenance(collection_provenance(conditions), self._evaluate_all(items))
        self._locals.pop()
        return replace(origin, is_container=True)

    def _evaluate_call(self, node: ast.Call) -> Provenance:
        positional = self._evaluate_all(node.args)
        keywords = {keyword.arg or "": self._evaluate(keyword.value) for keyword in node.keywords}
        is_method = isinstance(node.func, ast.Attribute)
        # The owner is a method's object or module, or else the function itself.
        if isinstance(node.func, ast.Attribute):
            owner = self._evaluate(node.func.value)
            name = node.func.attr
        else:
            owner = self._evaluate(node.func)
            name = node.func.id if isinstance(node.func, ast.Name) else ""
        if owner is DRAWING:
            return DRAWING
        if owner is self._sql and not is_method:
            return item_provenance(owner)
        if owner.function and not is_method:
            return self._invoke(owner.function, positional, keywords)

        arguments = [*positional, *keywords.values()]
        has_data = any(origin.has_data for origin in (owner, *arguments))
        # A callback, as in `apply(f)` or `reduce(f, items)`, stands for what it returns for the other inputs.
        inputs = DATA if has_data else computed_provenance(owner, *arguments)
        arguments = [
            self._invoke(argument.function, [inputs, inputs], {}) if argument.function else argument
            for argument in arguments
        ]
        if name in library_calls.PRINTERS and not owner.has_data:
            self.printed.append(collection_provenance(arguments))
            return self.printed[-1]
        if name in library_calls.DATES_AND_COUNTERS or name in library_calls.CRITICAL_VALUES:
            return DATA if has_data else NEUTRAL
        if owner == NEUTRAL:
            return library_calls.library_call_provenance(name, arguments)
        if is_method and owner != UNKNOWN:
            return self._evaluate_method(node, name, owner, arguments)
        # A function of an earlier cell, or of a module that it imported.
        if name in library_calls.VALUE_INSERTING_METHODS:
            return merged_provenance(owner, *arguments)
        return computed_provenance(owner, *arguments)

    def _evaluate_method(
        self, node: ast.Call, name: str, owner: Provenance, arguments: list[Provenance]
    ) -> Provenance:
        if name == "info":
            self.printed.append(owner)
        if name in ("insert", "get") and node.args:
            # The first argument is a position or a key.
            arguments = [DATA if arguments[0].has_data and name == "insert" else NEUTRAL, *arguments[1:]]
        in_place = any(keyword.arg == "inplace" for keyword in node.keywords)
        # Series.add is arithmetic, while set.add changes its object.
        mutates = name in library_calls.MUTATING_METHODS and (owner.is_container or name != "add")
        if mutates or (in_place and name in library_calls.VALUE_INSERTING_METHODS):
            return self._mutate(node.func, merged_provenance(*arguments))
        if name == "assign" and (scenarios := rate_table_provenance(owner, merged_provenance(*arguments))):
            return scenarios
        if name == "assign" and owner.has_data:
            arguments = [as_table(origin) if origin.is_container else origin for origin in arguments]
        if name in library_calls.VALUE_INSERTING_METHODS:
            return merged_provenance(owner, *arguments)
        if owner.has_data or name in ("items", "values", "keys", "strip", "copy"):
            return item_provenance(owner)
        return computed_provenance(owner)

    def _invoke(
        self, node: ast.FunctionDef | ast.Lambda, arguments: list[Provenance], keywords: Scope
    ) -> Provenance:
        """Follows a call of a function that the cell defined. A recursive call is not followed."""
        if node in self._call_stack:
            return computed_provenance(*arguments, *keywords.values())
        scope = self._bind_parameters(node.args, arguments, keywords)
        returned_by_caller = self._returned
        self._returned = []
        self._locals.append(scope)
        self._call_stack.append(node)
        if isinstance(node, ast.Lambda):
            self._returned.append(self._evaluate(node.body))
        else:
            self._run_block(node.body)
        self._call_stack.pop()
        self._locals.pop()
        returned = self._returned
        self._returned = returned_by_caller
        return returned[0] if len(returned) == 1 else merged_provenance(*returned)

    def _bind_parameters(
        self, signature: ast.arguments, arguments: list[Provenance], keywords: Scope
    ) -> Scope:
        names = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        scope = dict.fromkeys(names, NEUTRAL)
        scope.update(zip(reversed(names), reversed(self._evaluate_all(signature.defaults)), strict=False))
        for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
            scope[parameter.arg] = self._evaluate(default) if default else NEUTRAL
        scope.update(zip(names, arguments, strict=False))
        scope.update(keywords)
        if signature.vararg:
            scope[signature.vararg.arg] = collection_provenance(arguments[len(names) :])
        if signature.kwarg:
            scope[signature.kwarg.arg] = collection_provenance(keywords.values())
        return scope


def _choice_provenance(test: Provenance, origins: list[Provenance]) -> Provenance:
    """The provenance of whichever of several values a test picks.

    The data's choice between 12 and 13 is still hardcoded, but 0 or 1 is a flag.
    """
    are_flags = all(number.size in (0, 1) for origin in origins for number in origin.hardcoded)
    return merged_provenance(*origins, DATA if test.has_data and are_flags else NEUTRAL)


def _root_name(node: ast.expr) -> str | None:
    """The variable that an expression starts from: `df` in `df.loc[1].total`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
