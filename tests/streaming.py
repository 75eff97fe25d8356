"""A scripted model that streams, and what a reader makes of its events."""

import json
import threading

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from scripted import Scripted

from threadframe import DraftDiscarded, TextDelta

PATIENCE_SECONDS = 60


def pieces(*parts):
    """A reply of texts and chunks. An Event among them is waited for, and an exception is raised."""
    return AIMessage("".join(p for p in parts if isinstance(p, str)), additional_kwargs={"pieces": parts})


class Streaming(Scripted):
    """Any other reply comes three characters at a time."""

    streamed: int = 0
    left: object = None
    """An Event that is set when a stream is closed before its end."""

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        self.streamed += 1
        reply = self._generate(messages, **kwargs).generations[0].message
        parts = reply.additional_kwargs.get("pieces") or [
            *(reply.text[at : at + 3] for at in range(0, len(reply.text), 3)),
            *(
                AIMessageChunk("", tool_call_chunks=[call | {"args": json.dumps(call["args"]), "index": n}])
                for n, call in enumerate(reply.tool_calls)
            ),
        ]
        try:
            for part in parts:
                if isinstance(part, threading.Event):
                    assert part.wait(PATIENCE_SECONDS)
                elif isinstance(part, Exception):
                    raise part
                else:
                    yield ChatGenerationChunk(message=AIMessageChunk(part) if isinstance(part, str) else part)
        except GeneratorExit:
            if self.left:
                self.left.set()
            raise


def streaming(*replies, **options):
    return Streaming(replies=list(replies), **options)


def drafts(events):
    """The text of each draft. The last is the answer."""
    texts = [""]
    for event in events:
        if isinstance(event, DraftDiscarded):
            texts.append("")
        elif isinstance(event, TextDelta):
            texts[-1] += event.text
    return texts
