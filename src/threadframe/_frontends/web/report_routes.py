"""The routes for a thread's report: its outline, its commentary and its file."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Response

from threadframe._api.exports import default_sections, report_content, result_titles
from threadframe._display.turn_view import TurnView
from threadframe._errors import AnalystError
from threadframe._frontends.web.app_state import AppStateDep, ThreadKeyDep, download_response
from threadframe._frontends.web.progress_stream import ProgressStreamDep
from threadframe._notices import model_setup, report_steps
from threadframe._turns import Outline, Section

router = APIRouter()


@router.get("/outline")
def outline(state: AppStateDep, key: ThreadKeyDep) -> dict[str, Any]:
    """Returns the outline, or what a report has without one, and the turns that a section can show."""
    with state.revealing_archive(key) as archive:
        defaults = {section.turn: section for section in default_sections(archive, key)}
        views = archive.details(key, archive.turn_count(key))
        stored = archive.outline(key) or Outline(())
        sections = [section for section in stored.sections if section.turn <= len(views)]
        numbers = sorted({*defaults, *(section.turn for section in sections)})
        return {
            "title": stored.title,
            "sections": [asdict(section) for section in sections or map(Section, defaults)],
            "turns": [
                _turn_json(views[number - 1], defaults.get(number, Section(number))) for number in numbers
            ],
        }


@router.post("/outline")
def save_outline(
    state: AppStateDep,
    key: ThreadKeyDep,
    sections: Annotated[list[dict[str, Any]], Body()],
    title: Annotated[str, Body()] = "",
) -> None:
    state.require_idle(key)
    with state.guarded_archive(key) as archive:
        archive.set_outline(key, sections, title)


@router.post("/commentary")
def write_commentary(state: AppStateDep, key: ThreadKeyDep, stream: ProgressStreamDep) -> Response:
    """Has the model comment on each section. The result has a warning for each that got no commentary."""

    def work() -> list[str]:
        state.require_idle(key)
        model = state.model.wait_until_loaded(stream.cancel)
        with state.services.acquire(state.plan(key), stream.handle_event, stream.cancel) as pooled:
            if pooled.service is None:
                raise AnalystError(model.error or model_setup.NONE_CHOSEN())
            on_step = partial(stream.report_step, report_steps.COMMENTING)
            notices = pooled.service.write_commentary(key, stream.cancel, stream.handle_event, on_step)
        return [notice.text(stream.language) for notice in notices]

    return stream.respond(work)


@router.post("/report")
def report(
    state: AppStateDep,
    key: ThreadKeyDep,
    kind: Annotated[Literal["docx", "pdf", "html", "xlsx"], Body(embed=True)],
) -> Response:
    with state.revealing_archive(key) as archive:
        title = (archive.outline(key) or Outline(())).title or "report"
        return download_response(f"{title}.{kind}", report_content(archive, key, f".{kind}", None, None))


def _turn_json(view: TurnView, default: Section) -> dict[str, Any]:
    return {
        "number": view.entry.number,
        "question": view.turn.question,
        "heading": default.heading,
        "results": [{"name": name, "title": title} for name, title in result_titles(view).items()],
        "default_results": default.results or (),
        "charts": view.entry.charts,
        "default_charts": default.charts or (),
    }
