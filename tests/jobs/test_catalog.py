import subprocess
import sys

import pytest

from grouptalk import Captioner
from grouptalk.bundles import SHIPPED_VERSIONS, Bundle, shipped_path
from grouptalk.errors import NotFound, Unavailable
from grouptalk.settings import Settings
from grouptalk_store import Store
from grouptalk_store.catalog import ModelCatalog
from tests.support.services import frozen


def test_a_shipped_model_needs_neither_a_database_nor_sqlalchemy():
    script = """
import sys
from grouptalk.captioner import find_model
from grouptalk.settings import Settings
print(find_model("fast", Settings(database_url="unusable")).name, "sqlalchemy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "fast False\n"


def test_an_old_number_of_a_shipped_model_gets_its_successor_and_a_warning(monkeypatch):
    monkeypatch.setitem(SHIPPED_VERSIONS, "fast", 3)
    resolved = ModelCatalog(Settings()).resolve("fast:2")
    assert (resolved.version, [notice.code for notice in resolved.warnings]) == (3, ["model_superseded"])


@pytest.mark.parametrize(
    "ref", ["birds", "fast:0", "fast:99", "fast:x", "../fast", "fast\n", "a\0b", "a" * 999]
)
def test_an_unknown_model_is_not_found_and_creates_nothing(ref, tmp_path):
    with pytest.raises(NotFound):
        ModelCatalog(Settings(home=tmp_path)).resolve(ref)
    assert list(tmp_path.iterdir()) == []


def test_a_name_follows_promotions_and_a_number_does_not(tmp_path):
    settings = Settings(home=tmp_path)
    store, catalog = Store(settings), ModelCatalog(settings)
    store.models.publish("birds", shipped_path("fast"))
    assert catalog.resolve("birds").version == 1
    store.models.publish("birds", shipped_path("general"), promote=True)
    assert Bundle.open(catalog.resolve("birds").path).digest == Bundle.open(shipped_path("general")).digest
    assert catalog.resolve("birds:1").version == 1
    store.models.delete("birds")
    with pytest.raises(NotFound):
        catalog.resolve("birds")


@pytest.mark.parametrize("listing_is", ["stale", "missing"])
def test_python_gets_the_live_version_after_a_crash_before_the_listing_was_saved(
    listing_is, tmp_path, monkeypatch
):
    monkeypatch.setattr("grouptalk_store.catalog._SHORT_WAIT", 0)  # as if connecting took longer than that
    settings, listing = Settings(home=tmp_path), tmp_path / "models/birds/listing.json"
    store = Store(settings)
    store.models.publish("birds", shipped_path("fast"))
    stale = listing.read_bytes()
    store.models.publish("birds", shipped_path("fast"), promote=True)
    current = listing.read_bytes()
    listing.write_bytes(stale) if listing_is == "stale" else listing.unlink()
    assert Captioner.load("birds", settings=settings).info.version == 2
    assert listing.read_bytes() == current

    store.models.delete("birds")
    listing.write_bytes(current)
    with pytest.raises(NotFound):
        Captioner.load("birds", settings=settings)


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_trained_models_resolve_while_postgresql_is_down(outage, postgres, tmp_path):
    settings = Settings(home=tmp_path, database_url=postgres.new_database())
    Store(settings).models.publish("birds", shipped_path("fast"))
    connected = ModelCatalog(settings)
    expected = connected.resolve("birds")
    with postgres.stopped() if outage == "stopped" else frozen(postgres.process.pid):
        assert connected.resolve("birds") == expected
        assert ModelCatalog(settings).resolve("birds") == expected
        with pytest.raises(Unavailable):
            connected.resolve("fish")
