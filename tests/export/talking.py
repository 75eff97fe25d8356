"""Builds threads for the export tests."""

import re

from scripted import cell


def run(analyst, model, *codes, question="How much?", answer="Done.", thread_id="t", user_id=None):
    """One turn, in which the scripted model runs each of `codes` and then answers."""
    model.replies[:] = [*map(cell, codes), answer, answer]  # An untraced number is asked about once more.
    return analyst.ask(question, thread_id, user_id=user_id)


def pseudonym_of(analyst, model, value):
    """What the model is sent in place of a private value."""
    run(analyst, model, question=value, thread_id="aside")
    return re.search(r"anon_\w+", model.requests[-1][-1].text)[0]


def rows(frame):
    return frame.to_numpy().tolist()
