"""The routes for choosing the model. No reply holds a key."""

from __future__ import annotations

from typing import Annotated, Any

from fastapi import APIRouter, Body

from threadframe._api.saved_model import ModelChoice, Provider
from threadframe._errors import AnalystError
from threadframe._frontends.web.app_state import AppState, AppStateDep
from threadframe._notices import model_setup

router = APIRouter()
Field = Annotated[str, Body(max_length=1_000)]


@router.get("/model")
def describe_choice(state: AppStateDep) -> dict[str, Any]:
    """Returns the saved choice, and where its key is or would be kept."""
    saved = state.model.saved
    choice = saved.choice or ModelChoice("gemini")
    return {
        "provider": choice.provider,
        "name": choice.name,
        "address": choice.address,
        "key_account": saved.key_account,
        "key_place": saved.key_place,
        "has_keyring": saved.has_keyring(),
    }


@router.post("/model")
def choose(
    state: AppStateDep,
    provider: Annotated[Provider, Body()],
    name: Field = "",
    address: Field = "",
    key: Field = "",
) -> None:
    _require_no_turn(state)
    state.model.choose(ModelChoice(provider, name.strip(), address.strip(), key.strip()))
    state.services.close_idle(keep=0)


@router.post("/model/cancel")
def cancel(state: AppStateDep) -> None:
    state.model.cancel()
    state.services.close_idle(keep=0)


@router.post("/model/forget-key")
def forget_key(state: AppStateDep) -> None:
    _require_no_turn(state)
    state.model.forget_key()
    state.services.close_idle(keep=0)


def _require_no_turn(state: AppState) -> None:
    """Raises if a turn is under way, since it would go on with a model that the page no longer names."""
    if not all(job.ended.is_set() for job in list(state.jobs.values())):
        raise AnalystError(model_setup.STILL_IN_USE())
