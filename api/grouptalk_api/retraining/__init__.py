"""The routes for datasets, jobs and models. An app that includes `router` must also run `lifespan`."""

from fastapi import APIRouter

from grouptalk_api.retraining import datasets, jobs, models
from grouptalk_api.retraining.service import lifespan

__all__ = ["lifespan", "router"]

router = APIRouter()
for routes in (datasets, jobs, models):
    router.include_router(routes.router)
