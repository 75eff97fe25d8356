"""A turn's events and answer, put on LangGraph's own streams."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import asdict

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langgraph.config import get_stream_writer

from threadframe._analyst.service import log_progress
from threadframe._errors import Cancelled
from threadframe._graph.listener import Listener
from threadframe._models.sending import current_callbacks
from threadframe._privacy.guard import Guard
from threadframe._records import DraftDiscarded, Event, TextDelta
from threadframe._turns import Entry


class GraphListener(Listener):
    """Events go to the "custom" stream. The answer goes to the "messages" stream as a chat model's would."""

    def __init__(self, *, follows: bool, catch_up: Callable[[], None]) -> None:
        super().__init__(self._emit, follows=follows, catch_up=catch_up)
        self._run: CallbackManagerForLLMRun | None = None
        self._message_id = str(uuid.uuid4())

    def answer_message(self, entry: Entry, guard: Guard) -> list[AnyMessage]:
        warnings = [asdict(notice) for notice in guard.revealed(entry.warnings)]
        about = {"turn": entry.number, "untraced": list(entry.untraced), "warnings": warnings}
        # With the id of its tokens, it is not streamed a second time.
        message = AIMessage(guard.reveal(entry.answer), id=self._message_id, response_metadata=about)
        if self._run:
            self._token(AIMessageChunk(content="", chunk_position="last", response_metadata=about))
            self._run.on_llm_end(LLMResult(generations=[[ChatGeneration(message=message)]]))
        return [message]

    def _emit(self, event: Event) -> None:
        # A download comes before the graph starts, when there is no stream to write to.
        log_progress(event)
        if self.in_graph and self.follows:
            get_stream_writer()(event)
            if isinstance(event, TextDelta):
                self._token(AIMessageChunk(content=event.text))
            elif isinstance(event, DraftDiscarded) and self._run:
                self._token(
                    AIMessageChunk(content="", chunk_position="last", response_metadata={"discarded": True})
                )
                self._run.on_llm_error(Cancelled("The draft was discarded."))
                self._run, self._message_id = None, str(uuid.uuid4())

    def _token(self, chunk: AIMessageChunk) -> None:
        if self._run is None:
            (self._run,) = current_callbacks(streams=True).on_chat_model_start({}, [[]], name="threadframe")
        chunk.id = self._message_id
        self._run.on_llm_new_token(str(chunk.text), chunk=ChatGenerationChunk(message=chunk))
