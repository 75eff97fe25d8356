"""`Analyst.graph`: the compiled graph, each run of which is a whole turn, locked and journalled."""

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

_INPUT = 'Give {"messages": [HumanMessage(question)]}.'


class AnalystGraph(CompiledStateGraph[State, Context, MessagesState, MessagesState]):
    """It has the nodes for drawing and the saver for `get_state`, and hands each run to the service."""

    def __init__(self, *, _service: Service, **attributes: Any) -> None:
        super().__init__(**attributes)
        self._service = _service  # Under its argument's name, which is how LangGraph copies a graph.

    @classmethod
    def of(cls, service: Service) -> AnalystGraph:
        own = {
            "checkpointer": service.archive.database.saver,
            "context_schema": None,
            "stream_channels": ["messages", *initial_thread_state()],
        }
        return cls(_service=service, **vars(service.runner) | own)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return self._take_turn(input, config, options, threading.Event())

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return await await_in_thread(partial(self._take_turn, input, config, options))

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        return stream_in_thread(lambda feed: self._take_turn(input, config, options, feed.cancel, feed))

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        return astream_in_thread(lambda feed: self._take_turn(input, config, options, feed.cancel, feed))

    def get_state(self, config: RunnableConfig, *, subgraphs: bool = False) -> StateSnapshot:
        if self._is_nested(config):  # A parent is asking, through its own saver.
            return super().get_state(config, subgraphs=subgraphs)
        self._service.check_open()
        key = self._key_in(config)
        snapshot = super().get_state({"configurable": {"thread_id": key.checkpoint_id}})
        # The saver's id for a user's thread would lead a further run to another thread.
        user = {} if key.user_id is None else {"user_id": key.user_id}
        named = snapshot.config["configurable"] | {"thread_id": key.thread_id} | user
        return snapshot._replace(config={"configurable": named})

    async def aget_state(self, config: RunnableConfig, *, subgraphs: bool = False) -> StateSnapshot:
        if self._is_nested(config):
            return await super().aget_state(config, subgraphs=subgraphs)
        return await asyncio.to_thread(self.get_state, config, subgraphs=subgraphs)

    def get_state_history(self, config: RunnableConfig, **_: Any) -> Iterator[StateSnapshot]:
        """Only the newest checkpoint is kept."""
        if (snapshot := self.get_state(config)).values:
            yield snapshot

    async def aget_state_history(self, config: RunnableConfig, **_: Any) -> AsyncIterator[StateSnapshot]:
        if (snapshot := await self.aget_state(config)).values:
            yield snapshot

    def bulk_update_state(self, *_: Any, **__: Any) -> NoReturn:
        raise AnalystError("A thread's state is made from its turns. Change it with Analyst.undo or fork.")

    abulk_update_state = bulk_update_state

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """LangGraph's own picture is drawn by a web service."""
        return {
            "text/plain": repr(self),
            "text/markdown": f"```mermaid\n{self.get_graph().draw_mermaid()}```",
        }

    def _take_turn(
        self,
        given: Any,
        config: RunnableConfig | None,
        options: dict[str, Any],
        cancel: threading.Event,
        feed: StreamFeed | None = None,
    ) -> Any:
        nested = self._is_nested(config)
        question = _question_in(given, nested)
        # A parent has the question already.
        start = {"messages": [] if nested else [question]}
        if options.get("interrupt_before") or options.get("interrupt_after"):
            raise AnalystError("A turn is stored whole or not at all. Interrupt the parent graph instead.")
        key = self._key_in(config)
        listener = GraphListener(
            follows=self._is_followed(config, options), catch_up=feed.catch_up if feed else lambda: None
        )
        runner: Any = self._service.runner.with_config(self.config) if self.config else self._service.runner
        # The other nodes' records are private, and a turn is always durable.
        options = {"output_keys": ["messages"]} | options | {"durability": None}
        limited: RunnableConfig = {**(config or {}), "recursion_limit": STEP_LIMIT}
        # A parent's "sync" would have LangGraph wait for a checkpoint that this graph never writes.
        limited["configurable"] = {**limited.get("configurable", {}), "__pregel_durability": "exit"}
        output = None

        def run(context: Context) -> None:
            nonlocal output
            listener.in_graph, options["context"] = True, context
            if feed is None:
                output = runner.invoke(start, limited, **options)
                return
            for chunk in runner.stream(start, limited, **options):
                feed.put(chunk)

        self._service.take_turn(str(question.text), key, cancel, listener, run)
        return output

    def _configurable(self, config: RunnableConfig | None) -> dict[str, Any]:
        return {**(self.config or {}).get("configurable", {}), **ensure_config(config)["configurable"]}

    def _key_in(self, config: RunnableConfig | None) -> ThreadKey:
        named = self._configurable(config)
        if named.get("thread_id") is None:
            raise AnalystError('Name the thread: pass the config {"configurable": {"thread_id": "monday"}}.')
        return ThreadKey.of(named["thread_id"], named.get("user_id"))

    def _is_nested(self, config: RunnableConfig | None) -> bool:
        return bool(self._configurable(config).get("checkpoint_ns"))

    def _is_followed(self, config: RunnableConfig | None, options: dict[str, Any]) -> bool:
        """Whether this caller, or one of a parent's, asked for tokens or events."""
        asked = options.get("stream_mode") or ()
        modes = {asked} if isinstance(asked, str) else {*asked}
        modes.update(*(getattr(value, "modes", ()) for value in self._configurable(config).values()))
        handlers = get_callback_manager_for_config(ensure_config(config)).handlers
        return bool(modes & {"messages", "custom"}) or any(hasattr(h, "tap_output_iter") for h in handlers)


def _question_in(given: Any, nested: bool) -> BaseMessage:
    """The user's newest message. In a parent's history, its other nodes may have spoken since."""
    listed: Any = given.get("messages") if isinstance(given, Mapping) else getattr(given, "messages", None)
    try:
        messages = convert_to_messages(listed if isinstance(listed, list) else [listed])
    except (NotImplementedError, ValueError, TypeError, KeyError):
        raise AnalystError(f"The graph's input holds no messages. {_INPUT}") from None
    for message in reversed(messages):
        if isinstance(message, HumanMessage):
            if any(block["type"] != "text" for block in message.content_blocks):
                raise AnalystError(
                    "The question holds an image or a file, and only text is read. Leave it out."
                )
            return message if message.id else message.model_copy(update={"id": str(uuid.uuid4())})
        if isinstance(message, AIMessage) and not (nested or message.tool_calls):
            break
    raise AnalystError(f"The graph's input holds no unanswered question. {_INPUT}")


class GraphListener(Listener):
    """Events go to the "custom" stream. The answer goes to the "messages" stream as a chat model's would."""

    def __init__(self, *, follows: bool, catch_up: Callable[[], None]) -> None:
        super().__init__(self._emit, follows=follows, catch_up=catch_up)
        self._run: CallbackManagerForLLMRun | None = None
        self._message_id = str(uuid.uuid4())

    def answer_message(self, entry: JournalEntry, guard: Guard) -> list[AnyMessage]:
        warnings = [
            {"kind": each.kind, "message": each.message} for each in guard.reveal_record(entry.warnings)
        ]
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
