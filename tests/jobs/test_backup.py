import io
import stat
import tarfile
from pathlib import Path

import pytest

from grouptalk.bundles import shipped_path
from grouptalk.errors import Conflict, InvalidBundle, InvalidInput, NotFound
from grouptalk.results import Notice
from grouptalk.settings import Settings
from grouptalk.training import JobMetrics
from grouptalk_store import Store
from grouptalk_store.backup import Contents, back_up, restore
from grouptalk_store.home import remove_tree
from grouptalk_store.listing import Listing
from grouptalk_store.parts import Part
from tests.support.stored import add_part, queue_job

RELEASE = Path(__file__).parents[1] / "releases" / "0.1.0" / "home.tar.xz"


@pytest.fixture
def new_store(request, tmp_path):
    stores = []

    def make(database="sqlite"):
        url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else None
        stores.append(Store(Settings(home=tmp_path / f"home-{len(stores)}", database_url=url)))
        return stores[-1]

    yield make
    for store in stores:
        store.database.close()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "safe").mkdir()
    return tmp_path / "safe" / "grouptalk.tar.gz"


def stored_in(store):
    jobs, home = store.jobs.page().items, store.home.root
    files = [path for folder in ("datasets", "models") for path in home.glob(f"{folder}/*/*/**/*")]
    return (
        store.datasets.page().items,
        store.models.page().items,
        [(job, store.jobs.events(job.id), store.jobs.samples(job.id)) for job in jobs],
        {path.relative_to(home): path.read_bytes() for path in files if path.is_file()},
    )


def restored(store, file):
    with file.open("rb") as archive:
        restore(store, archive)
    return store


def test_what_a_release_stored_goes_whole_into_postgresql_and_back(new_store, file):
    first = new_store()
    with tarfile.open(RELEASE) as tar:
        tar.extractall(first.home.root, filter="data")
    assert back_up(first, file) == Contents(datasets=1, jobs=1, versions=1)
    second = restored(new_store("postgresql"), file)
    assert stored_in(second) == stored_in(first)

    queue_job(second)  # its numbers go on from the restored ones
    back_up(second, file)
    third = restored(new_store(), file)
    assert third.jobs.page().items[1:] == first.jobs.page().items
    assert stored_in(third)[::3] == stored_in(second)[::3]
    assert Listing.load(third.home.model("pinned")).live == 1


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_changes_during_a_back_up_leave_its_rows_and_files_in_agreement(
    new_store, file, monkeypatch, database
):
    store = new_store(database)
    doomed, growing = (add_part(store, files={"a.txt": "one", "b.txt": "two"}) for _ in range(2))
    add = tarfile.TarFile.add

    def change_meanwhile(tar, name, *arguments, **options):
        if str(name).endswith("b.txt") and doomed in str(name):
            store.datasets.delete(doomed)
            add_part(store, growing, {"c.txt": "three"})
        add(tar, name, *arguments, **options)

    monkeypatch.setattr(tarfile.TarFile, "add", change_meanwhile)
    back_up(store, file)
    datasets, _, _, files = stored_in(restored(new_store(), file))
    assert [dataset.id for dataset in datasets] == [growing]
    assert sorted(files.values()) == [b"one", b"three", b"two"]


def test_a_datasets_name_and_subjects_and_a_jobs_verdict_and_warnings_are_restored(new_store, file):
    store, warning = new_store(), Notice(code="weak_names", message="It will often miss Rex.")
    with store.home.scratch() as folder:
        dataset = store.datasets.add_part(None, folder, Part(folder="a", name="Pets", subjects=True), None).id
    job = queue_job(store, add_part(store, dataset))
    metrics = JobMetrics(
        verdict="better", training_images=9, held_out_images=0, new_words=[], before=None, after={}
    )
    store.attempts.succeed(store.attempts.claim(job), shipped_path("fast"), metrics, [], [warning])
    back_up(store, file)

    second = restored(new_store(), file)

    found, done = second.datasets.get(dataset), second.jobs.get(job)
    assert (found.name, found.subjects, done.metrics, done.warnings) == ("Pets", True, metrics, [warning])


def test_a_running_job_is_restored_as_queued(new_store, file):
    store = new_store()
    job = store.attempts.claim(queue_job(store)).job
    back_up(store, file)
    assert restored(new_store(), file).attempts.claim(job).number == 2


def test_a_back_up_that_would_not_be_whole_leaves_the_earlier_one(new_store, file):
    store = new_store()
    file.write_bytes(b"earlier")
    with pytest.raises(NotFound, match="Nothing is stored"):
        back_up(store, file)
    store.models.publish("birds", shipped_path("fast"))
    (store.models.bundle("birds", 1).path / "weights.safetensors").write_bytes(b"damaged")
    with pytest.raises(InvalidBundle, match=r"birds:1.*weights\.safetensors"):
        back_up(store, file)
    store.models.delete("birds")
    dataset = add_part(store)
    remove_tree(store.home.dataset(dataset))
    with pytest.raises(NotFound, match=dataset):
        back_up(store, file)
    assert [path.read_bytes() for path in file.parent.iterdir()] == [b"earlier"]


def test_a_back_up_of_the_wrong_folder_or_database_leaves_the_earlier_one(new_store, file):
    store, unused = new_store(), new_store()
    unused.jobs.page()
    for _ in range(2):
        assert back_up(unused, file) == Contents(datasets=0, jobs=0, versions=0)
    add_part(store, files={"a.txt": "one"})
    back_up(store, file)
    earlier = file.read_bytes()
    with pytest.raises(NotFound, match="earlier back-up"):
        back_up(unused, file)
    (unused.home.root / "datasets").symlink_to(store.home.root / "datasets")
    with pytest.raises(NotFound, match="database knows nothing"):
        back_up(unused, file.with_name("other.tar.gz"))
    assert [path.read_bytes() for path in file.parent.iterdir()] == [earlier]


def test_a_restore_replaces_nothing_and_takes_no_damaged_archive(new_store, file):
    store, empty = new_store(), new_store()
    add_part(store, files={"a.txt": "one"})
    back_up(store, file)
    with pytest.raises(Conflict):
        restored(store, file)
    whole = file.read_bytes()
    wrong_checksum = whole[:-8] + bytes([whole[-8] ^ 1]) + whole[-7:]
    for content in (b"", b"PK", whole[: len(whole) // 2], whole[:-4], wrong_checksum):
        with pytest.raises(InvalidInput, match="no back-up"):
            restore(empty, io.BytesIO(content))
    assert empty.datasets.page().items == []
    assert not (empty.home.root / "datasets").exists()


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_data_folder_that_others_could_read_is_closed(new_store, database):
    store = new_store(database)
    store.home.root.mkdir()
    store.home.root.chmod(0o755)
    add_part(store)
    assert stat.S_IMODE(store.home.root.stat().st_mode) == 0o700


def test_a_folder_like_tmp_stays_open_and_what_is_stored_in_it_does_not(new_store):
    store = new_store()
    store.home.root.mkdir()
    store.home.root.chmod(0o1777)
    add_part(store)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in store.home.root.iterdir()}
    assert stat.S_IMODE(store.home.root.stat().st_mode) == 0o1777
    assert (modes["datasets"], modes["grouptalk.db"], modes["grouptalk.db-wal"]) == (0o700, 0o600, 0o600)
