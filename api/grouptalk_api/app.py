"""The gateway, put together.

Routes find what they share on `request.app.state`: `settings`, `limits`, `store` and `queue`.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import iter_route_contexts
from fastapi_offline import FastAPIOffline

from grouptalk.data_folder import make_private
from grouptalk.errors import NotFound, Unavailable
from grouptalk.limits import Limits
from grouptalk.settings import Settings
from grouptalk_api import errors, health, page
from grouptalk_api.access import Access, require_key
from grouptalk_api.admin_key import kept_admin_key
from grouptalk_api.captioning import huggingface, openai, preview, routes
from grouptalk_api.captioning.loaded_models import LoadedModels
from grouptalk_api.captioning.queue import Queue
from grouptalk_api.connections import LingeringClose
from grouptalk_api.observing import Observer
from grouptalk_api.origins import HostGuard
from grouptalk_api.retraining import datasets, jobs, models, service
from grouptalk_api.root_path import RootPath
from grouptalk_api.settings import GatewaySettings
from grouptalk_store import Store
from grouptalk_store.records import every_item
from grouptalk_store.threads import SharedQuery

_DESCRIPTION = """Several different true captions for a photo.

Every error is `{"error": {"code", "message", "param"}}`. Keys travel as `Authorization: Bearer KEY`."""

log = logging.getLogger(__name__)


def create_app(*, loopback: bool = False) -> FastAPI:
    """The app, set up from the environment. With `loopback`, it answers to no unlisted host name."""
    settings, gateway, limits = Settings(), GatewaySettings(), Limits()
    app = FastAPIOffline(  # serves the files of /docs itself, in place of a CDN
        title="GroupTalk",
        description=_DESCRIPTION,
        version=version("grouptalk"),
        lifespan=_lifespan,
        responses=errors.ERROR_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,  # behind a proxy, the redirect would name the inner address
        redoc_url=None,
        static_url="/docs/files",
        swagger_ui_parameters={"validatorUrl": None},
    )
    state = app.state
    state.settings, state.limits, state.store = settings, limits, Store(settings)
    state.job_counts = SharedQuery(state.store.jobs.counts)
    state.model_names = SharedQuery(lambda: [model.name for model in every_item(state.store.models.page)])
    with suppress(OSError):  # captions need no data folder
        make_private(settings.home)
    chosen_key = gateway.admin_key.get_secret_value().strip() if gateway.admin_key else ""
    state.kept_key = None if chosen_key else kept_admin_key(settings.home)
    state.access = Access(gateway, state.kept_key or chosen_key, per_minute=limits.max_requests_per_minute)
    state.queue = Queue(LoadedModels(settings, gateway.loaded_models, limits.max_wait_seconds), limits)

    for router in (routes.router, preview.router, openai.router, huggingface.router):
        app.include_router(router, dependencies=[Depends(require_key)])
    for router in (datasets.router, jobs.router, models.router, health.router):
        app.include_router(router)
    page.install(app)
    errors.install(app)
    _add_middleware(app, gateway, loopback)
    return app


def _add_middleware(app: FastAPI, gateway: GatewaySettings, loopback: bool) -> None:
    """From the innermost to the outermost."""
    if gateway.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/") for origin in gateway.cors_origins],
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Server-Timing", "X-Image-Size", "X-Request-ID"],
        )
    if loopback or gateway.allowed_hosts:
        app.add_middleware(HostGuard, allowed=gateway.allowed_hosts)
    if gateway.root_path:
        paths = [route.path for route in iter_route_contexts(app.routes) if route.path]
        app.add_middleware(RootPath, root_path=gateway.root_path, route_paths=paths)
    app.add_middleware(Observer)
    app.add_middleware(LingeringClose, timeout=app.state.limits.client_timeout_seconds)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    try:
        with suppress(Unavailable):  # this only starts the loading: /readyz says when it is done
            await app.state.queue.models.get(None, wait=False)
    except NotFound as error:
        log.error("%s Check GROUPTALK_DEFAULT_MODEL.", error.message)
    async with service.lifespan(app):
        yield
