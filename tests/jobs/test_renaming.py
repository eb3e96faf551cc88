"""A trained model called `accurate` gives way to the shipped one, and loses nothing."""

import io
import tarfile
from pathlib import Path

import pytest
from sqlalchemy import text, update

from grouptalk.bundles import Bundle, shipped_path
from grouptalk.errors import Unavailable
from grouptalk.settings import Settings
from grouptalk_store import Store
from grouptalk_store.backup import restore
from grouptalk_store.catalog import ModelCatalog
from grouptalk_store.listing import Listing
from grouptalk_store.records import JobRequest
from grouptalk_store.tables import JobRow
from tests.support.stored import add_part


@pytest.fixture
def new_store():
    stores = []
    yield lambda settings: stores.append(Store(settings)) or stores[-1]
    for store in stores:
        store.database.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    return Settings(home=tmp_path / "home", database_url=url)


def fill_as_before(store, models, jobs=()):
    """`models` has a name for each version, and `jobs` a name and a base. Returns the jobs' ids."""
    made = {"name": "accurate", "version": 1, "digest": "", "language": "en"}
    for name in models:
        with store.models.staged(shipped_path("fast")) as bundle, store.database.write() as session:
            store.models.add_version(session, name, bundle, promote=False)
        store.models.save_listing(name)
    dataset = add_part(store)
    ids = [store.jobs.submit(JobRequest(dataset=dataset, name=name), base).id for name, base in jobs]
    with store.database.write() as session:
        finished = (JobRow.name == "accurate", JobRow.base_model.is_(None))
        session.execute(update(JobRow).where(*finished).values(status="succeeded", model=made))
        session.execute(text("ALTER TABLE jobs DROP COLUMN warnings"))
        session.execute(text("UPDATE alembic_version SET version_num = '0001'"))
    store.database.close()
    return ids


def assert_whole(store, name, versions):
    model = store.models.get(name)
    assert (model.live, [version.version for version in model.versions]) == (1, versions)
    assert Listing.load(store.home.model(name)) == store.models.listing(name)
    for version in versions:
        found = ModelCatalog(store.settings, store).resolve(f"{name}:{version}")
        assert Bundle.open(found.path, found.digest).path.parent.name == name
    assert not store.home.model("accurate").exists()


def test_the_model_and_its_jobs_get_the_new_name(new_store, settings, caplog):
    jobs = [("accurate", None), ("accurate", "accurate:2"), ("birds", "accurate:1"), ("birds", "accurate2:1")]
    ids = fill_as_before(new_store(settings), ["accurate", "accurate", "accurate2"], jobs)

    store = new_store(settings)

    assert_whole(store, "accurate-own", [1, 2])
    assert [(job.name, job.base_model, job.model and job.model.name) for job in map(store.jobs.get, ids)] == [
        ("accurate-own", None, "accurate-own"),
        ("accurate-own", "accurate-own:2", None),
        ("birds", "accurate-own:1", None),
        ("birds", "accurate2:1", None),
    ]
    assert store.models.listing("accurate") is None
    assert store.models.publish("accurate-own", shipped_path("fast")).version == 3
    assert "Your model accurate is now called accurate-own" in caplog.text


def test_each_spelling_gets_a_name_that_no_model_or_job_has(new_store, settings):
    jobs = [("ACCURATE", "Accurate:1"), ("accurate-own-2", "accurate:1")]
    ids = fill_as_before(new_store(settings), ["accurate", "Accurate", "Accurate-Own"], jobs)

    store = new_store(settings)

    for name in ("Accurate-Own", "accurate-own-3", "Accurate-own-4"):
        assert_whole(store, name, [1])
    assert [(job.name, job.base_model) for job in map(store.jobs.get, ids)] == [
        ("ACCURATE-own-5", "Accurate-own-4:1"),
        ("accurate-own-2", "accurate-own-3:1"),
    ]


@pytest.mark.parametrize("moves", [0, 1, 3])
def test_the_next_start_finishes_an_interrupted_move(new_store, settings, monkeypatch, moves):
    fill_as_before(new_store(settings), ["accurate", "accurate"])
    allowed, replace = iter(range(moves)), Path.replace

    def failing(path, target):
        if next(allowed, None) is None:
            raise OSError(5, "Input/output error")
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(Path, "replace", failing)
        new_store(settings).jobs.counts()

    assert_whole(new_store(settings), "accurate-own", [1, 2])


def test_an_earlier_back_up_is_restored_under_the_new_name(new_store, settings, tmp_path):
    earlier = new_store(Settings(home=tmp_path / "earlier"))
    [job] = fill_as_before(earlier, ["accurate"], [("birds", "accurate:1")])
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=0) as tar:
        tar.add(earlier.home.root, ".")
    archive.seek(0)

    restore(store := new_store(settings), archive)

    assert_whole(store, "accurate-own", [1])
    assert store.jobs.get(job).base_model == "accurate-own:1"
