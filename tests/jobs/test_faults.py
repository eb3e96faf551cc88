"""A full disk, a wrong password, a false certificate and an odd path."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from grouptalk.errors import Unavailable
from grouptalk.settings import Settings
from grouptalk_store import Store
from grouptalk_store.broker import QUEUE, Broker
from grouptalk_store.catalog import ModelCatalog
from grouptalk_store.upkeep import Upkeep
from tests.support.server import free_port
from tests.support.services import Redis, find_program
from tests.support.stored import add_part


def test_deleting_works_on_a_full_disk(tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    mount = 'mount -t tmpfs -o size=24m tmpfs "$0"'
    if sys.platform != "linux" or subprocess.run([*own_mounts, "sh", "-c", mount, tmp_path]).returncode:
        pytest.skip("needs a mount namespace, for a disk of its own")
    script = f'{mount} && exec "$1" -m tests.jobs.full_disk "$0"'
    command = [*own_mounts, "sh", "-c", script, tmp_path, sys.executable]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)


def test_a_deletion_that_was_cut_short_is_finished(tmp_path, monkeypatch):
    store = Store(Settings(home=tmp_path))
    kept, deleted = (add_part(store, files={"a.txt": "one"}) for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr("grouptalk_store.home.remove_tree", lambda folder: None)
        store.datasets.delete(deleted)
    assert len(list(tmp_path.glob("datasets/*"))) == 2
    Upkeep(store).run()
    assert list(tmp_path.glob("datasets/*")) == [store.home.dataset(kept)]


def complaint(tmp_path, url=None):
    settings = Settings(home=tmp_path, database_url=url)
    with pytest.raises(Unavailable) as listing:
        Store(settings).jobs.page()
    with pytest.raises(Unavailable) as lookup:
        ModelCatalog(settings).resolve("birds")
    assert listing.value.message in lookup.value.message
    return listing.value.message


def test_postgresql_refusals_name_their_cause(postgres, tmp_path):
    url = postgres.new_database()
    password = urlsplit(url).password
    assert "name or password" in complaint(tmp_path, url.replace(password, "wrong"))
    assert "asks for a password" in complaint(tmp_path, url.replace(f":{password}", ""))
    assert "database does not exist" in complaint(tmp_path, f"{url}_mistyped")
    assert "does not offer the TLS" in complaint(tmp_path, f"{url}?sslmode=require")
    assert "read-only" in complaint(tmp_path, f"{url}?options=-cdefault_transaction_read_only%3Don")

    guest = url.replace("grouptalk:", "guest:")
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute(f"CREATE USER guest PASSWORD '{password}'")
        owner.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        assert "permission denied for schema public" in complaint(tmp_path, guest)
        Store(Settings(home=tmp_path, database_url=url)).jobs.page()
        assert "permission denied for table" in complaint(tmp_path, guest)
        owner.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC")
        assert "USAGE and CREATE on the schema" in complaint(tmp_path, guest)


def test_a_damaged_sqlite_file_is_named(tmp_path):
    (tmp_path / "grouptalk.db").write_bytes(b"damaged" * 1000)
    assert "damaged: restore a back-up" in complaint(tmp_path)


def send_through(url, home):
    broker = Broker(Store(Settings(home=home, broker_url=url)))
    with broker.app:
        broker.send("abc")


def test_rediss_sends_only_to_a_server_with_a_trusted_certificate_for_its_name(tmp_path, monkeypatch):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [find_program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True
    )
    tls = f"--tls-port {port} --tls-key-file {key} --tls-cert-file {certificate} --tls-auth-clients no"
    with Redis(["--save", "", *tls.split()]) as redis, redis.client() as client:

        def arrives(url):
            send_through(url, tmp_path)
            return bool(client.rpop(QUEUE))

        assert not arrives(f"rediss://127.0.0.1:{port}/0")
        assert not arrives(f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}")
        assert arrives(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert not arrives(f"rediss://localhost:{port}/0")
        assert arrives(f"rediss://127.0.0.1:{port}/0")


@pytest.mark.parametrize("name", ["what?", "a;b", "50%20 #1", "a+b@c:d é"])
def test_the_brokers_file_lies_in_the_data_folder_whatever_its_path(tmp_path, name):
    (tmp_path / name).mkdir()
    send_through(None, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert b"grouptalk.train" in (tmp_path / name / "broker.db").read_bytes()
