"""Run by `test_faults.py`, with a small disk mounted on the folder that it is given."""

import errno
import sys
from pathlib import Path

from grouptalk.bundles import shipped_path
from grouptalk.settings import Settings
from grouptalk_api.admin_key import kept_admin_key
from grouptalk_store import Store
from tests.support.server import running_server
from tests.support.stored import add_part, queue_job


def fill(disk):
    try:
        with (disk / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(65536))
    except OSError as error:
        assert error.errno == errno.ENOSPC


def main(disk):
    store = Store(Settings(home=disk / "home"))
    in_use, *others = (add_part(store, files={"a.txt": "a" * 200_000}) for _ in range(3))
    job = queue_job(store, in_use)
    store.models.publish("birds", shipped_path("fast"))
    store.database.close()
    kept_admin_key(store.home.root)
    fill(disk)

    with running_server(store.home.root, ready=False, default_model="fast") as server:
        client = server.client
        refusal = client.delete(f"/datasets/{in_use}")
        assert refusal.status_code == 409
        client.post(f"/jobs/{job}/cancel").raise_for_status()
        client.delete(f"/jobs/{job}").raise_for_status()
        for path in [*(f"/datasets/{dataset}" for dataset in (in_use, *others)), "/models/birds"]:
            fill(disk)  # also the room that the reserve and the last deletion gave
            assert client.post("/datasets", content=bytes(99_999)).json()["error"]["code"] == "out_of_space"
            assert client.delete(path).status_code == 204, path
            assert client.get(path).status_code == 404
        assert list(store.home.root.glob("datasets/*")) == list(store.home.root.glob("models/*/*")) == []


if __name__ == "__main__":
    main(Path(sys.argv[1]))
