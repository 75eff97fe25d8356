"""`threadframe definitions` and /definitions. `--help` loads this module, so heavy imports wait for use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rich.text import Text

from threadframe._api.archive import Archive
from threadframe._api.definitions import DefinitionEditor, open_archive_with_data
from threadframe._errors import AnalystError
from threadframe._frontends.definition_views import (
    describe_origin,
    listed_definition_json,
    with_problems,
)
from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.screen import Pane, Screen, clean_input, escape_line
from threadframe._frontends.thread_plan import CliOptions, choose_thread_key, make_plan
from threadframe._notices import definition_editor as notices
from threadframe._notices import definitions, interface
from threadframe._records import Definition


@dataclass(frozen=True)
class DefinitionCommands:
    """The commands on one user's definitions. What they list goes to `out`."""

    editor: DefinitionEditor
    screen: Screen
    out: Pane
    outdated_command: str
    """What the user types here to list the outdated answers."""

    def show(self, as_json: bool = False) -> None:
        """Prints each definition with its origin, meaning and SQL, and why it is left out if it is."""
        out = self.out
        found = with_problems(self.editor)
        if as_json:
            out.json([listed_definition_json(definition, problem) for definition, problem in found])
            return
        if not found:
            self.screen.tell(notices.NONE_YET())
        for definition, problem in found:
            origin = escape_line(out.text(describe_origin(definition)))
            out.say(Text.assemble((escape_line(definition.label), "bold"), (f"  ({origin})", "dim")))
            if definition.meaning:
                out.say(definition.meaning, lead="  ")
            out.say(definition.sql, "cyan", lead="  ")
            if problem:
                out.say(definitions.LEFT_OUT(name=definition.name, cause=problem), "yellow", lead="  ! ")

    def show_outdated(self, as_json: bool = False) -> None:
        """Prints the answers that used a definition which has changed since."""
        answers = self.editor.outdated_answers()
        if as_json:
            self.out.json([asdict(answer) for answer in answers])
            return
        if not answers:
            self.screen.tell(notices.NONE_OUTDATED())
        for answer in answers:
            place = notices.OUTDATED_ANSWER(
                thread=answer.thread_id, count=answer.turn, names=answer.definitions
            )
            remark = f"  ({escape_line(self.out.text(place))})"
            self.out.say(Text.assemble(escape_line(answer.question), (remark, "dim")), lead="- ")

    def define(self, name: str, sql: str, table: str | None, meaning: str, as_json: bool = False) -> None:
        """Keeps a definition, and prints what it changed."""
        from threadframe._frontends.terminal.frames import show_frame

        kept = self.editor.define(
            clean_input(name), clean_input(sql), table and clean_input(table), clean_input(meaning)
        )
        definition = kept.definition
        if as_json:
            effects = [effect.message for effect in kept.effects]
            self.out.json(listed_definition_json(definition, None) | {"effects": effects})
        else:
            self.out.say(definitions.KEPT(label=definition.label, sql=definition.sql, effects=kept.effects))
            if len(kept.rows):
                show_frame(self.out, kept.rows_in(self.out.language))
        self._warn_of_outdated_answers()

    def delete(self, name: str) -> None:
        """Erases the definition that is called NAME or TABLE.NAME, and names any that no longer run."""
        definition = self._find_own(clean_input(name))
        if not self.editor.forget(definition.name, definition.table):
            raise AnalystError(definitions.NOT_THE_USERS(name=name))
        self.screen.tell(definitions.REMOVED(label=definition.label))
        for other, problem in with_problems(self.editor):
            if problem:
                self.screen.warn(definitions.LEFT_OUT(name=other.name, cause=problem))
        self._warn_of_outdated_answers()

    def export(self, path: Path, with_private: bool) -> None:
        """Writes a threadframe.toml, and says what was left out of it."""
        written, left_out = self.editor.export(path, with_private=with_private)
        self.screen.err.line(interface.WROTE(path=escape_line(written)), "dim")
        if left_out:
            self.screen.warn(left_out)

    def _find_own(self, name: str) -> Definition:
        own = {definition.label: definition for definition in self.editor.all() if definition.id}
        found = [one for one in own.values() if one.label.casefold() == name.casefold()]
        found = found or [one for one in own.values() if one.name.casefold() == name.casefold()]
        if len(found) > 1:
            raise AnalystError(notices.AMBIGUOUS(name=name, labels=", ".join(one.label for one in found)))
        # One that was removed in a conversation is not listed, but its old wordings can still be erased.
        return found[0] if found else Definition(*split_label(name))

    def _warn_of_outdated_answers(self) -> None:
        if answers := self.editor.outdated_answers():
            self.screen.warn(notices.SOME_OUTDATED(count=len(answers), command=self.outdated_command))


def split_label(label: str) -> tuple[str, str | None]:
    """Returns the name and the table of TABLE.NAME, or of a NAME alone."""
    table, dot, name = label.partition(".")
    return (name, table) if dot else (label, None)


@contextmanager
def open_definitions(flags: CliOptions, *, needs_data: bool = False) -> Iterator[DefinitionCommands]:
    """Opens the data that the flags name, or else the last thread's.

    Unless it `needs_data`, a command goes on without data that cannot be opened.
    """
    screen = Screen()
    with ExitStack() as opened:
        archive = opened.enter_context(closing(Archive(flags.settings())))
        is_data_named = bool(flags.named_data())
        resume = flags.thread is not None or (not is_data_named and bool(archive.threads(flags.user)))
        flags = replace(flags, resume=resume)
        key = choose_thread_key(flags, archive)
        try:
            plan = make_plan(flags, archive)
            with show_spinner(screen, interface.READING_DATA()) as activity:
                opening = open_archive_with_data(plan.data, plan.settings, activity.report)
                archive = opened.enter_context(opening)
        except AnalystError as error:
            if needs_data or is_data_named:
                raise
            if resume:
                screen.warn(notices.WITHOUT_DATA(cause=error.notice))
        editor = DefinitionEditor(archive, key.user_id, thread=key)
        yield DefinitionCommands(editor, screen, screen.out, "threadframe definitions outdated")
