"""The web page at `/`: static files that talk to the public API."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse

from grouptalk.errors import NotFound

WEB = Path(__file__).with_name("web")

# Stated here because `mimetypes` follows the host's own table, and browsers refuse a module of another type.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old modules with new ones
}


def install(app: FastAPI) -> None:
    files = {file.name: file for file in WEB.iterdir() if file.suffix in MEDIA_TYPES}

    @app.get("/web/{name}", include_in_schema=False)
    async def asset(name: str) -> FileResponse:
        if name not in files:
            raise NotFound("The page has no such file.")
        return FileResponse(files[name], media_type=MEDIA_TYPES[files[name].suffix], headers=HEADERS)

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> FileResponse:
        return await asset("index.html")
