"""Where jobs and models are kept: this machine's data folder, or a server. Both answer in the API's JSON."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from grouptalk.bundles.catalog import check_model_name
from grouptalk_cli.client import Client, route

Json = dict[str, Any]


def open_backend(server: str | None) -> "DataFolder | RemoteServer":
    return RemoteServer(Client(server)) if server else DataFolder()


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
    def __init__(self, client: Client) -> None:
        self._client = client

    def jobs(self) -> Iterator[Json]:
        return self._client.items("jobs")

    def job(self, job_id: str) -> Json:
        return self._client.call("GET", route("jobs", job_id))

    def cancel(self, job_id: str) -> Json:
        return self._client.call("POST", route("jobs", job_id, "cancel"))

    def models(self) -> Iterator[Json]:
        return self._client.items("models")

    def model(self, name: str) -> Json:
        return self._client.call("GET", route("models", name))

    def promote(self, name: str, version: int) -> None:
        self._client.call("POST", route("models", name, "promote"), json={"version": version})

    def delete(self, name: str, version: int | None) -> None:
        path = route("models", name) if version is None else route("models", name, "versions", version)
        self._client.call("DELETE", path)

    def download(self, name: str, version: int, file: IO[bytes]) -> None:
        with self._client.stream("GET", route("models", name, "versions", version, "download")) as response:
            file.writelines(response.iter_bytes())

    def import_bundle(self, name: str, archive: Path, *, promote: bool) -> Json:
        with archive.open("rb") as file:
            path = route("models", name, "versions")
            return self._client.call(
                "POST", path, params={"promote": promote}, files={"file": ("bundle", file)}
            )
