"""Serving under a sub-path, whether or not the proxy takes it off."""

from collections.abc import Iterable

from starlette.types import ASGIApp, Receive, Scope, Send


class RootPath:
    def __init__(self, app: ASGIApp, root_path: str, route_paths: Iterable[str]) -> None:
        self.app = app
        self.root_path = root_path
        # Under /caption, say, a path could be read both ways. Then the proxy has to take the prefix off.
        self.recognisable = not any(self._is_under_root(path) for path in route_paths)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = self.root_path
            if not (self.recognisable and self._is_under_root(scope["path"])):
                scope["path"] = self.root_path + scope["path"]
        await self.app(scope, receive, send)

    def _is_under_root(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self.root_path}/")
