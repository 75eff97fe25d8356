"""The graph that `Analyst.graph` returns. Each run of it is a whole turn, locked and stored."""

from __future__ import annotations

import asyncio
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from functools import partial
from typing import Any, NoReturn

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    convert_to_messages,
)
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import get_callback_manager_for_config
from langgraph.config import get_stream_writer
from langgraph.graph import MessagesState
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import StateSnapshot

from threadframe._api.service import Service, log_progress
from threadframe._api.streams import StreamFeed, astream_in_thread, await_in_thread, stream_in_thread
from threadframe._errors import AnalystError, Cancelled
from threadframe._graph.build import STEP_LIMIT
from threadframe._graph.state import Context, Listener, State
from threadframe._keys import ThreadKey
from threadframe._models.attempt import current_callbacks
from threadframe._privacy.guard import Guard
from threadframe._records import DraftDiscarded, Event, TextDelta
from threadframe._turns import JournalEntry, initial_thread_state

_INPUT_HINT = 'Give {"messages": [HumanMessage(question)]}.'


class AnalystGraph(CompiledStateGraph[State, Context, MessagesState, MessagesState]):
    """A compiled LangGraph graph that hands each run to the analyst's service.

    It has the real nodes, so that it can be drawn, and the store's checkpointer, for `get_state`.
    """

    def __init__(self, *, _service: Service, **attributes: Any) -> None:
        super().__init__(**attributes)
        self._service = _service  # LangGraph copies a graph by passing each attribute under its name.

    @classmethod
    def from_service(cls, service: Service) -> AnalystGraph:
        """Copies the service's own compiled graph."""
        overrides = {
            "checkpointer": service.archive.database.saver,
            "context_schema": None,
            "stream_channels": ["messages", *initial_thread_state()],
        }
        return cls(_service=service, **vars(service.compiled_graph) | overrides)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        """Answers the last question in `input["messages"]`, and returns this turn's messages."""
        return self._take_turn(input, config, options, threading.Event())

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        """Does what `invoke` does, without blocking the event loop. Cancelling it drops the turn."""
        return await await_in_thread(partial(self._take_turn, input, config, options))

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        """Takes one turn, and yields LangGraph's chunks. Leaving the loop early drops the turn."""
        return stream_in_thread(lambda feed: self._take_turn(input, config, options, feed.cancel, feed))

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        """Does what `stream` does, without blocking the event loop."""
        return astream_in_thread(lambda feed: self._take_turn(input, config, options, feed.cancel, feed))

    def get_state(self, config: RunnableConfig, *, subgraphs: bool = False) -> StateSnapshot:
        """Returns the messages in the thread's window, and the state that its last turn left."""
        if self._is_nested(config):  # A parent is asking, through its own saver.
            return super().get_state(config, subgraphs=subgraphs)
        self._service.check_open()
        key = self._thread_key(config)
        snapshot = super().get_state({"configurable": {"thread_id": key.checkpoint_id}})
        # The saver's id for a user's thread would lead a further run to another thread.
        user = {} if key.user_id is None else {"user_id": key.user_id}
        configurable = snapshot.config["configurable"] | {"thread_id": key.thread_id} | user
        return snapshot._replace(config={"configurable": configurable})

    async def aget_state(self, config: RunnableConfig, *, subgraphs: bool = False) -> StateSnapshot:
        """Does what `get_state` does, without blocking the event loop."""
        if self._is_nested(config):
            return await super().aget_state(config, subgraphs=subgraphs)
        return await asyncio.to_thread(self.get_state, config, subgraphs=subgraphs)

    def get_state_history(self, config: RunnableConfig, **_: Any) -> Iterator[StateSnapshot]:
        """Yields the thread's current state alone, since only the newest checkpoint is kept."""
        if (snapshot := self.get_state(config)).values:
            yield snapshot

    async def aget_state_history(self, config: RunnableConfig, **_: Any) -> AsyncIterator[StateSnapshot]:
        """Does what `get_state_history` does, without blocking the event loop."""
        if (snapshot := await self.aget_state(config)).values:
            yield snapshot

    def bulk_update_state(self, *_: Any, **__: Any) -> NoReturn:
        """Raises `AnalystError`, as `update_state` does, since a thread's state is made from its turns."""
        raise AnalystError("A thread's state is made from its turns. Change it with Analyst.undo or fork.")

    abulk_update_state = bulk_update_state

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """Shows the graph in a notebook as Mermaid text. LangGraph's own picture calls a web service."""
        return {
            "text/plain": repr(self),
            "text/markdown": f"```mermaid\n{self.get_graph().draw_mermaid()}```",
        }

    def _take_turn(
        self,
        graph_input: Any,
        config: RunnableConfig | None,
        options: dict[str, Any],
        cancel: threading.Event,
        feed: StreamFeed | None = None,
    ) -> Any:
        nested = self._is_nested(config)
        question = _find_question(graph_input, nested)
        # A parent has the question already.
        start = {"messages": [] if nested else [question]}
        if options.get("interrupt_before") or options.get("interrupt_after"):
            raise AnalystError("A turn is stored whole or not at all. Interrupt the parent graph instead.")
        key = self._thread_key(config)
        listener = GraphListener(
            follows=self._is_followed(config, options), catch_up=feed.catch_up if feed else lambda: None
        )
        graph: Any = (
            self._service.compiled_graph.with_config(self.config)
            if self.config
            else self._service.compiled_graph
        )
        # The other nodes' records are private, and a turn is always durable.
        options = {"output_keys": ["messages"]} | options | {"durability": None}
        run_config: RunnableConfig = {**(config or {}), "recursion_limit": STEP_LIMIT}
        # A parent's "sync" would have LangGraph wait for a checkpoint that this graph never writes.
        run_config["configurable"] = {**run_config.get("configurable", {}), "__pregel_durability": "exit"}
        output = None

        def run(context: Context) -> None:
            nonlocal output
            listener.in_graph = True
            options["context"] = context
            if feed is None:
                output = graph.invoke(start, run_config, **options)
                return
            for chunk in graph.stream(start, run_config, **options):
                feed.put(chunk)

        self._service.take_turn(str(question.text), key, cancel, listener, run)
        return output

    def _configurable(self, config: RunnableConfig | None) -> dict[str, Any]:
        return {**(self.config or {}).get("configurable", {}), **ensure_config(config)["configurable"]}

    def _thread_key(self, config: RunnableConfig | None) -> ThreadKey:
        configurable = self._configurable(config)
        if configurable.get("thread_id") is None:
            raise AnalystError('Name the thread: pass the config {"configurable": {"thread_id": "monday"}}.')
        return ThreadKey.of(configurable["thread_id"], configurable.get("user_id"))

    def _is_nested(self, config: RunnableConfig | None) -> bool:
        return bool(self._configurable(config).get("checkpoint_ns"))

    def _is_followed(self, config: RunnableConfig | None, options: dict[str, Any]) -> bool:
        """Whether this caller, or one of a parent's, asked for tokens or events."""
        stream_mode = options.get("stream_mode") or ()
        modes = {stream_mode} if isinstance(stream_mode, str) else {*stream_mode}
        modes.update(*(getattr(value, "modes", ()) for value in self._configurable(config).values()))
        handlers = get_callback_manager_for_config(ensure_config(config)).handlers
        has_streaming_handler = any(hasattr(handler, "tap_output_iter") for handler in handlers)
        return has_streaming_handler or bool(modes & {"messages", "custom"})


def _find_question(graph_input: Any, nested: bool) -> BaseMessage:
    """Returns the user's newest message. In a parent's history, its other nodes may have spoken since."""
    raw_messages: Any = (
        graph_input.get("messages")
        if isinstance(graph_input, Mapping)
        else getattr(graph_input, "messages", None)
    )
    try:
        messages = convert_to_messages(raw_messages if isinstance(raw_messages, list) else [raw_messages])
    except (NotImplementedError, ValueError, TypeError, KeyError):
        raise AnalystError(f"The graph's input holds no messages. {_INPUT_HINT}") from None
    for message in reversed(messages):
        if isinstance(message, HumanMessage):
            if any(block["type"] != "text" for block in message.content_blocks):
                raise AnalystError(
                    "The question holds an image or a file, and only text is read. Leave it out."
                )
            return message if message.id else message.model_copy(update={"id": str(uuid.uuid4())})
        if isinstance(message, AIMessage) and not (nested or message.tool_calls):
            break
    raise AnalystError(f"The graph's input holds no unanswered question. {_INPUT_HINT}")


class GraphListener(Listener):
    """Sends a turn's events to LangGraph's "custom" stream, and its answer to the "messages" stream.

    The answer arrives as a chat model's tokens would.
    """

    def __init__(self, *, follows: bool, catch_up: Callable[[], None]) -> None:
        super().__init__(self._emit, follows=follows, catch_up=catch_up)
        self._run: CallbackManagerForLLMRun | None = None
        self._message_id = str(uuid.uuid4())

    def answer_message(self, entry: JournalEntry, guard: Guard) -> list[AnyMessage]:
        warnings = [
            {"kind": notice.kind, "message": notice.message} for notice in guard.reveal_record(entry.warnings)
        ]
        metadata = {"turn": entry.number, "untraced": list(entry.untraced), "warnings": warnings}
        # With the id of its tokens, it is not streamed a second time.
        message = AIMessage(guard.reveal(entry.answer), id=self._message_id, response_metadata=metadata)
        if self._run:
            self._send_token(AIMessageChunk(content="", chunk_position="last", response_metadata=metadata))
            self._run.on_llm_end(LLMResult(generations=[[ChatGeneration(message=message)]]))
        return [message]

    def _emit(self, event: Event) -> None:
        # A download comes before the graph starts, when there is no stream to write to.
        log_progress(event)
        if self.in_graph and self.follows:
            get_stream_writer()(event)
            if isinstance(event, TextDelta):
                self._send_token(AIMessageChunk(content=event.text))
            elif isinstance(event, DraftDiscarded) and self._run:
                self._send_token(
                    AIMessageChunk(content="", chunk_position="last", response_metadata={"discarded": True})
                )
                self._run.on_llm_error(Cancelled("The draft was discarded."))
                self._run = None
                self._message_id = str(uuid.uuid4())

    def _send_token(self, chunk: AIMessageChunk) -> None:
        if self._run is None:
            (self._run,) = current_callbacks(streams=True).on_chat_model_start({}, [[]], name="threadframe")
        chunk.id = self._message_id
        self._run.on_llm_new_token(str(chunk.text), chunk=ChatGenerationChunk(message=chunk))
