"""Builds threads for the export tests."""

from contextlib import closing

from scripted import cell

from threadframe._analyst.archive import Archive
from threadframe._keys import ThreadKey
from threadframe._settings import read_settings

KEY = ThreadKey("t", None)


def run(analyst, *codes, question="How much?", answer="Done.", thread_id="t", user_id=None):
    """One turn, in which the scripted model runs each of `codes` and then answers."""
    model = analyst._service.engine.model.chat
    model.replies[:] = [*map(cell, codes), answer, answer]  # An untraced number is asked about once more.
    return analyst.ask(question, thread_id, user_id=user_id)


def bare_archive():
    """The store as the command line opens it: with no model and no files."""
    return closing(Archive(read_settings()))


def rows(frame):
    return frame.to_numpy().tolist()
