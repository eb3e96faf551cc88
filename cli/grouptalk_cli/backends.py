"""Where jobs and models are kept: this machine's data folder, or a server. Both answer in the API's JSON."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

Json = dict[str, Any]


def open_backend(server: str | None) -> "DataFolder | RemoteServer":
    return RemoteServer(server) if server else DataFolder()


class DataFolder:
    def __init__(self) -> None:
        from grouptalk.settings import Settings
        from grouptalk_store import Store

        self._store = Store(Settings())

    def jobs(self) -> Iterator[Json]:
        return _items(self._store.jobs.page)

    def job(self, job_id: str) -> Json:
        return self._store.jobs.get(job_id).model_dump(mode="json")

    def cancel(self, job_id: str) -> Json:
        return self._store.jobs.cancel(job_id).model_dump(mode="json")

    def delete_job(self, job_id: str) -> None:
        self._store.jobs.delete(job_id)

    def models(self) -> Iterator[Json]:
        return _items(self._store.models.page)

    def model(self, name: str) -> Json:
        return self._store.models.get(name).model_dump(mode="json")

    def promote(self, name: str, version: int) -> None:
        self._store.models.promote(name, version)

    def delete(self, name: str, version: int | None) -> None:
        self._store.models.delete(name, version)

    def download(self, name: str, version: int, file: IO[bytes]) -> None:
        from grouptalk_store.transfer import pack_bundle

        pack_bundle(self._store.models.bundle(name, version), file)

    def import_bundle(self, name: str, archive: Path, *, promote: bool) -> Json:
        from grouptalk.bundles.catalog import check_model_name
        from grouptalk.limits import Limits
        from grouptalk_store.transfer import unpack_bundle

        check_model_name(name)
        with self._store.home.scratch() as scratch:
            folder = unpack_bundle(archive, scratch, self._store.settings, Limits())
            return self._store.models.publish(name, folder, promote=promote).model_dump(mode="json")


def _items(page_after: Callable[[str | None], Any]) -> Iterator[Json]:
    from grouptalk_store.records import every_item

    return (item.model_dump(mode="json") for item in every_item(page_after))


class RemoteServer:
    def __init__(self, server: str) -> None:
        from grouptalk_cli.client import Client

        self.client = Client(server)

    def jobs(self) -> Iterator[Json]:
        return self.client.items("jobs")

    def job(self, job_id: str) -> Json:
        return self.client.call("GET", route("jobs", job_id))

    def cancel(self, job_id: str) -> Json:
        return self.client.call("POST", route("jobs", job_id, "cancel"))

    def delete_job(self, job_id: str) -> None:
        self.client.call("DELETE", route("jobs", job_id))

    def models(self) -> Iterator[Json]:
        return self.client.items("models")

    def model(self, name: str) -> Json:
        return self.client.call("GET", route("models", name))

    def promote(self, name: str, version: int) -> None:
        self.client.call("POST", route("models", name, "promote"), json={"version": version})

    def delete(self, name: str, version: int | None) -> None:
        path = route("models", name) if version is None else route("models", name, "versions", version)
        self.client.call("DELETE", path)

    def download(self, name: str, version: int, file: IO[bytes]) -> None:
        with self.client.stream("GET", route("models", name, "versions", version, "download")) as response:
            file.writelines(response.iter_bytes())

    def import_bundle(self, name: str, archive: Path, *, promote: bool) -> Json:
        with archive.open("rb") as file:
            path = route("models", name, "versions")
            return self.client.call(
                "POST", path, params={"promote": promote}, files={"file": ("bundle", file)}
            )


def route(*segments: object) -> str:
    return "/".join(quote(str(segment), safe="") for segment in segments)
