"""`/v1/models`."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from grouptalk_store.threads import in_own_thread

router = APIRouter()


class ListedModel(BaseModel):
    id: str = Field(examples=["general"])
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "grouptalk"


class ListedModels(BaseModel):
    object: Literal["list"] = "list"
    data: list[ListedModel]


@router.get("/models", summary="List models for OpenAI clients")
async def list_models(request: Request) -> ListedModels:
    state = request.app.state
    names = await state.model_names.answer() or await in_own_thread(state.store.models.saved_names)
    return ListedModels(data=[ListedModel(id=name) for name in names])


@router.get("/models/{name:path}", summary="Look up a model for OpenAI clients")
async def retrieve_model(name: str, request: Request) -> ListedModel:
    """The model that answers to this name. It is not loaded."""
    reference, _ = await request.app.state.queue.models.resolve(name, or_default=True)
    return ListedModel(id=reference)
