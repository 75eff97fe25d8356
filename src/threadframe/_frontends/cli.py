"""The commands and their flags. Nothing heavy is imported here, so that `--help` is quick."""

import io
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from threadframe._errors import AnalystError
from threadframe._frontends.terminal import commands
from threadframe._frontends.terminal.arguments import parse_turn_numbers
from threadframe._frontends.terminal.definition_commands import open_definitions
from threadframe._frontends.terminal.screen import PipedInput, Screen
from threadframe._frontends.terminal.session import LOADER_THREAD_NAME
from threadframe._frontends.thread_plan import CliOptions
from threadframe._keys import ThreadKey
from threadframe._notices import interface

FAILED = 1
MISUSED = 2
INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
notes_app = typer.Typer(rich_markup_mode=None)
definitions_app = typer.Typer(rich_markup_mode=None)

Paths = Annotated[list[str] | None, Argument(metavar="[PATH]...", help="Files, folders and database URLs.")]
Data = Annotated[
    list[str] | None, Option("--data", metavar="PATH", help="A file, folder or database URL. Repeatable.")
]
Sample = Annotated[bool, Option("--sample", help="Use the sample shop.")]
Thread = Annotated[str | None, Option("--thread", metavar="ID", help="Go on with this thread, or start it.")]
Resume = Annotated[bool, Option("--resume", help="Go on with the thread that was used last.")]
User = Annotated[str | None, Option("--user", metavar="ID", help="Whose threads, notes and definitions.")]
Model = Annotated[
    str | None, Option("--model", metavar="NAME", help="A Gemini model, provider:name, or local.")
]
Budget = Annotated[int | None, Option("--budget", metavar="TOKENS", help="The cap on each model request.")]
Policy = Annotated[
    str | None, Option("--policy", metavar="NAME", help="For a full window: trim, summarize or rotate.")
]
Private = Annotated[
    list[str] | None,
    Option("--private", metavar="COLUMN", help="Keep this column's values from the model. Repeatable."),
]
Redact = Annotated[
    bool | None,
    Option(
        "--redact/--no-redact",
        help="Hide emails and phone, resident and card numbers. Default: on, unless the model is local.",
        show_default=False,
    ),
]
Today = Annotated[str | None, Option("--today", metavar="DATE", help="Take this as today: 2026-11-16.")]
Json = Annotated[bool, Option("--json", help="Write JSON.")]
Yes = Annotated[bool, Option("--yes", help="Do not ask first.")]
ThreadId = Annotated[str, Argument(metavar="THREAD", help="An id from `threadframe threads`.")]
AnyThreadId = Annotated[str | None, Argument(metavar="[THREAD]", help="An id from `threadframe threads`.")]
Turns = Annotated[str | None, Option("--turns", metavar="LIST", help="Only these turns: 2,5-7.")]
Title = Annotated[str | None, Option("--title", metavar="TEXT", help="The report's title.")]
DataThread = Annotated[
    str | None, Option("--thread", metavar="ID", help="Use this thread's data. Default: the last thread's.")
]
NoteKey = Annotated[str, Argument(metavar="KEY", help="What the note is about.")]


@app.callback(invoke_without_command=True)
def threadframe(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Ask about your own tables, in Korean or English. To try it: threadframe chat --sample"""
    if version:
        from importlib import metadata

        typer.echo(f"threadframe {metadata.version('threadframe')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


@app.command()
def chat(
    paths: Paths = None,
    sample: Sample = False,
    thread: Thread = None,
    resume: Resume = False,
    user: User = None,
    model: Model = None,
    budget: Budget = None,
    policy: Policy = None,
    private: Private = None,
    redact: Redact = None,
    today: Today = None,
    as_json: Json = False,
) -> None:
    """Talk about your tables."""
    from threadframe._frontends.terminal.chat import Chat

    flags = CliOptions(
        paths or (), sample, thread, resume, user, model, budget, policy, private or (), redact, today
    )
    if not Chat(flags, as_json).run():
        raise typer.Exit(FAILED)


@app.command()
def web(
    paths: Paths = None,
    sample: Sample = False,
    port: Annotated[
        int | None, Option("--port", metavar="N", min=0, max=65_535, help="0 picks a free one.")
    ] = None,
    host: Annotated[str, Option("--host", metavar="HOST", help="Where to listen.")] = "127.0.0.1",
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    thread: Thread = None,
    resume: Resume = False,
    user: User = None,
    model: Model = None,
    budget: Budget = None,
    policy: Policy = None,
    private: Private = None,
    redact: Redact = None,
    today: Today = None,
) -> None:
    """Talk about your tables in a browser."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise AnalystError(interface.PAGE_NOT_INSTALLED())
    from threadframe._frontends.web.server import serve

    flags = CliOptions(
        paths or (), sample, thread, resume, user, model, budget, policy, private or (), redact, today
    )
    screen = Screen()
    serve(flags, host, port, browser=not no_browser, tell=screen.tell, warn=screen.warn)


@app.command()
def ask(
    question: Annotated[str | None, Argument(metavar="[QUESTION]", help="Default: standard input.")] = None,
    data: Data = None,
    sample: Sample = False,
    thread: Thread = None,
    resume: Resume = False,
    user: User = None,
    model: Model = None,
    budget: Budget = None,
    policy: Policy = None,
    private: Private = None,
    redact: Redact = None,
    today: Today = None,
    as_json: Json = False,
) -> None:
    """Answer one question."""
    flags = CliOptions(
        data or (), sample, thread, resume, user, model, budget, policy, private or (), redact, today
    )
    if not commands.ask(question, flags, as_json):
        raise typer.Exit(FAILED)


@app.command()
def tables(paths: Paths = None, sample: Sample = False, as_json: Json = False) -> None:
    """Show the tables in files, and how each was read."""
    commands.list_tables(CliOptions(paths or (), sample), as_json)


@app.command()
def threads(user: User = None, as_json: Json = False) -> None:
    """List threads, the last used first."""
    commands.list_threads(user, as_json)


@app.command()
def usage(thread: AnyThreadId = None, user: User = None, as_json: Json = False) -> None:
    """Show tokens and cost, by thread or by turn."""
    commands.show_usage(thread, user, as_json)


@app.command()
def undo(thread: ThreadId, user: User = None) -> None:
    """Take back a thread's last turn."""
    with commands.open_thread_archive() as archive:
        commands.undo(Screen(), archive, archive.require_existing(ThreadKey.of(thread, user)))


@app.command()
def fork(
    thread: ThreadId,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The copy's id. Default: a new one.")] = None,
    user: User = None,
) -> None:
    """Copy a thread, and print the copy's id."""
    with commands.open_thread_archive() as archive:
        Screen().out.line(commands.fork(archive, ThreadKey.of(thread, user), name).thread_id)


@app.command()
def export(
    names: Annotated[list[str], Argument(metavar="[THREAD] FILE", help="The suffix picks the format.")],
    everything: Annotated[bool, Option("--all", help="All that is stored about the user, as JSON.")] = False,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Only this result, variable or file.")
    ] = None,
    user: User = None,
) -> None:
    """Write a thread, or its last result, to a file.

    The thread goes to .md, .html, .json or .ipynb, and its last result to .csv or .xlsx.
    """
    if len(names) != (1 if everything else 2) or (everything and name):
        raise AnalystError("Write `threadframe export THREAD FILE`, or `threadframe export --all FILE`.")
    with commands.open_thread_archive() as archive:
        thread = None if everything else names[0]
        if thread is not None:
            commands.look_up_pseudonyms(Screen(), archive, ThreadKey.of(thread, user))
        commands.export(Screen(), archive, user, thread, Path(names[-1]), name)


@app.command()
def report(
    thread: ThreadId,
    file: Annotated[Path, Argument(metavar="FILE", help="A .docx, .pdf, .html or .xlsx file.")],
    turns: Turns = None,
    title: Title = None,
    commentary: Annotated[
        bool, Option("--commentary", help="Have the model comment on each section.")
    ] = False,
    model: Model = None,
    user: User = None,
) -> None:
    """Write a thread's findings as a report to send."""
    if commentary:
        flags = CliOptions(thread=thread, resume=True, user=user, model=model)
        commands.comment_on_thread(flags, file, parse_turn_numbers(turns))
    with commands.open_thread_archive() as archive:
        key = archive.require_existing(ThreadKey.of(thread, user))
        commands.look_up_pseudonyms(Screen(), archive, key)
        commands.save_report(Screen(), archive, key, file, parse_turn_numbers(turns), title)


@app.command()
def rerun(
    thread: ThreadId,
    data: Data = None,
    into: Annotated[
        str | None, Option("--into", metavar="NAME", help="Store the results as this new thread.")
    ] = None,
    turns: Turns = None,
    report: Annotated[
        Path | None, Option("--report", metavar="FILE", help="Store them, and write their report.")
    ] = None,
    title: Title = None,
    user: User = None,
    today: Today = None,
    as_json: Json = False,
) -> None:
    """Run a thread's cells on today's files, with no model."""
    from threadframe._frontends.terminal import reruns

    flags = CliOptions(data or (), thread=thread, resume=True, user=user, today=today)
    chosen = parse_turn_numbers(turns)
    if title is not None and report is None:
        raise AnalystError("--title is the report's. Add --report FILE.")
    if into is None and report is None:
        succeeded = reruns.compare(flags, chosen, as_json)
    else:
        succeeded = reruns.store(flags, chosen, into, report, title, as_json)
    if not succeeded:
        raise typer.Exit(FAILED)


@app.command()
def erase(
    thread: AnyThreadId = None,
    everything: Annotated[
        bool, Option("--all", help="All of the user's threads, notes and definitions.")
    ] = False,
    cache: Annotated[bool, Option("--cache", help="The cached copies of large source files.")] = False,
    user: User = None,
    yes: Yes = False,
) -> None:
    """Erase a thread, all about a user, or cached files."""
    if [everything, cache, thread is not None].count(True) != 1:
        raise AnalystError(
            "Name one thread to erase, or give --all for a user's threads, notes and definitions, or --cache."
        )
    with commands.open_thread_archive() as archive:
        if cache:
            commands.erase_cache(Screen(), archive)
        elif thread is None:
            commands.erase_user(Screen(), archive, user, yes)
        else:
            commands.erase_thread(Screen(), archive, ThreadKey.of(thread, user), yes)


@app.command()
def expire(
    days: Annotated[float, Argument(metavar="DAYS", min=0, help="How long a thread may lie unused.")],
    yes: Yes = False,
) -> None:
    """Erase every user's idle threads."""
    with commands.open_thread_archive() as archive:
        commands.expire(Screen(), archive, days, yes)


@app.command("eval")
def evaluate(
    dialogues: Annotated[
        Path | None, Argument(metavar="[DIALOGUES]", help="Default: the built-in set over the sample shop.")
    ] = None,
    model: Model = None,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Where results are kept, to resume from.")
    ] = None,
    restart: Annotated[bool, Option("--restart", help="Discard the results so far.")] = False,
    as_json: Json = False,
) -> None:
    """Play dialogues and report accuracy."""
    from threadframe._frontends.terminal.evaluate import run_eval

    run_eval(dialogues, model=model, out=out, restart=restart, as_json=as_json)


app.add_typer(notes_app, name="notes")


@notes_app.callback(invoke_without_command=True)
def notes(context: typer.Context, user: User = None, as_json: Json = False) -> None:
    """List, set and delete the notes that cross threads."""
    if context.invoked_subcommand is None:
        commands.list_notes(user, as_json)


@notes_app.command("list")
def list_notes(context: typer.Context, user: User = None, as_json: Json = False) -> None:
    """List the notes."""
    assert context.parent
    commands.list_notes(_chosen_user(context, user), as_json or context.parent.params["as_json"])


@notes_app.command("set")
def set_note(
    context: typer.Context,
    key: NoteKey,
    text: Annotated[str, Argument(metavar="TEXT", help="The note.")],
    user: User = None,
) -> None:
    """Add a note, or replace the one with this key."""
    with commands.open_thread_archive() as archive:
        commands.set_note(Screen(), archive, _chosen_user(context, user), key, text)


@notes_app.command("delete")
def delete_note(context: typer.Context, key: NoteKey, user: User = None) -> None:
    """Erase a note."""
    with commands.open_thread_archive() as archive:
        commands.delete_note(Screen(), archive, _chosen_user(context, user), key)


@notes_app.command()
def extraction(
    context: typer.Context,
    state: Annotated[str | None, Argument(metavar="[on|off]", help="Default: show which it is.")] = None,
    user: User = None,
) -> None:
    """Let the model draw notes from chats, or stop it."""
    with commands.open_thread_archive() as archive:
        commands.switch_extraction(Screen().out, archive, _chosen_user(context, user), state)


def _chosen_user(context: typer.Context, user: str | None) -> str | None:
    """Returns the `--user` of a notes command, which may stand before the action or after it."""
    assert context.parent
    return context.parent.params["user"] if user is None else user


app.add_typer(definitions_app, name="definitions")


@definitions_app.callback(invoke_without_command=True)
def definitions(
    context: typer.Context,
    data: Data = None,
    sample: Sample = False,
    thread: DataThread = None,
    user: User = None,
    as_json: Json = False,
) -> None:
    """List, set, delete and export what your terms mean."""
    if context.invoked_subcommand is None:
        with open_definitions(_definition_flags(context)) as opened:
            opened.show(as_json)


@definitions_app.command("list")
def list_definitions(
    context: typer.Context,
    data: Data = None,
    sample: Sample = False,
    thread: DataThread = None,
    user: User = None,
    as_json: Json = False,
) -> None:
    """List the definitions, and why any is left out."""
    with open_definitions(_definition_flags(context)) as opened:
        opened.show(_given(context, "as_json"))


@definitions_app.command("set")
def set_definition(
    context: typer.Context,
    name: Annotated[str, Argument(metavar="NAME", help="The column's or the table's name.")],
    sql: Annotated[str, Argument(metavar="SQL", help="An expression for a column, or a SELECT for a table.")],
    table: Annotated[
        str | None, Option("--table", metavar="TABLE", help="The table that gains the column.")
    ] = None,
    meaning: Annotated[str, Option("--meaning", metavar="TEXT", help="What it means, in words.")] = "",
    data: Data = None,
    sample: Sample = False,
    thread: DataThread = None,
    user: User = None,
    private: Private = None,
    as_json: Json = False,
) -> None:
    """Add or replace a definition, and show what it changes."""
    with open_definitions(_definition_flags(context), needs_data=True) as opened:
        opened.define(name, sql, table, meaning, _given(context, "as_json"))


@definitions_app.command("delete")
def delete_definition(
    context: typer.Context,
    name: Annotated[str, Argument(metavar="[TABLE.]NAME", help="The name is enough if only one has it.")],
    data: Data = None,
    sample: Sample = False,
    thread: DataThread = None,
    user: User = None,
) -> None:
    """Erase a definition, in all its wordings."""
    with open_definitions(_definition_flags(context)) as opened:
        opened.delete(name)


@definitions_app.command("outdated")
def list_outdated_answers(
    context: typer.Context,
    data: Data = None,
    sample: Sample = False,
    thread: DataThread = None,
    user: User = None,
    as_json: Json = False,
) -> None:
    """List the answers whose definitions have changed since."""
    with open_definitions(_definition_flags(context)) as opened:
        opened.show_outdated(_given(context, "as_json"))


@definitions_app.command("export")
def export_definitions(
    context: typer.Context,
    path: Annotated[Path, Argument(metavar="PATH", help="A folder, or a .toml file.")],
    with_private: Annotated[bool, Option("--with-private", help="Include private values.")] = False,
    data: Data = None,
    sample: Sample = False,
    thread: DataThread = None,
    user: User = None,
    private: Private = None,
) -> None:
    """Write a threadframe.toml to hand over."""
    with open_definitions(_definition_flags(context)) as opened:
        opened.export(path, with_private)


def _definition_flags(context: typer.Context) -> CliOptions:
    """Returns the options that say whose definitions are meant, and on which data."""
    return CliOptions(
        _given(context, "data") or (),
        _given(context, "sample"),
        _given(context, "thread"),
        user=_given(context, "user"),
        private=_given(context, "private") or (),
    )


def _given(context: typer.Context, option: str) -> Any:
    """Returns the value of an option that may stand before a command's action or after it."""
    assert context.parent
    value = context.params.get(option)
    return context.parent.params.get(option, value) if value in (None, False, (), []) else value


def run(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    try:
        return typer.main.get_command(app).main(arguments, "threadframe", standalone_mode=False) or 0
    except (AnalystError, OSError) as error:
        Screen().fail(error)
        return FAILED
    except typer.Abort:
        return INTERRUPTED
    except typer.TyperException as error:
        Screen().fail(f"{error.format_message()} (see --help)")
        return MISUSED


def main() -> NoReturn:
    """The program's entry point: sets up the standard streams, runs the command, and exits."""
    for stream, errors in ((sys.stdin, "surrogateescape"), (sys.stdout, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=errors)
    if sys.stdin and not sys.stdin.isatty() and not sys.stdin.encoding.lower().startswith("utf"):
        sys.stdin = PipedInput(sys.stdin.buffer, sys.stdin.encoding)
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    if any(thread.name == LOADER_THREAD_NAME for thread in threading.enumerate()):
        # Reading a large file or model cannot be stopped, and Python may crash if it ends around one.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
