"""OpenAI's shapes. The image is captioned; the prompt and the sampling options are ignored."""

from fastapi import APIRouter

from grouptalk_api.captioning.openai import chat, models, responses

router = APIRouter(prefix="/v1", tags=["Other APIs"])
for routes in (chat, responses, models):
    router.include_router(routes.router)
