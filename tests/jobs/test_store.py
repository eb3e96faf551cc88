"""The store's promises, on SQLite and on PostgreSQL."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from grouptalk.bundles import shipped_path
from grouptalk.errors import Conflict, InvalidBundle, InvalidOptions, Unavailable
from grouptalk.settings import Settings
from grouptalk.training import JobMetrics, Progress
from grouptalk_store import Store
from grouptalk_store.attempts import AttemptOver
from grouptalk_store.parts import assemble
from grouptalk_store.records import JobRequest, Reason
from grouptalk_store.settings import RetrainingSettings
from grouptalk_store.tables import Table
from grouptalk_store.upkeep import Upkeep
from tests.support.stored import add_part, queue_job

METRICS = JobMetrics(training_images=1, held_out_images=1, new_words=[], before=None, after={})
BUNDLE = shipped_path("fast")


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    store = Store(Settings(home=tmp_path / "home", database_url=url), RetrainingSettings(max_queued_jobs=3))
    yield store
    store.database.close()


def let_leases_run_out(store):
    with store.database.write() as session:
        session.execute(text("UPDATE jobs SET lease_until = 0"))


def at_once(call, times=6):
    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(lambda _: call(), range(times)))


def test_the_migrations_make_the_tables_that_the_code_expects(store):
    with store.database.read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Table.metadata) == []


def test_processes_that_start_together_all_get_a_migrated_database(store):
    script = """
import alembic.command, sys
from grouptalk.settings import Settings
from grouptalk_store import Store
store = Store(Settings())
print(flush=True)
sys.stdin.read()
store.jobs.counts()
"""
    environment = os.environ | {
        "GROUPTALK_HOME": str(store.home.root),
        "GROUPTALK_DATABASE_URL": store.settings.database_url or "",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) for _ in range(3)]
    for process in processes:
        with process.stdout:
            process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait(120) for process in processes] == [0, 0, 0]


def test_a_database_of_a_newer_release_is_left_alone(store):
    with store.database.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="Upgrade GroupTalk"):
        Store(store.settings).jobs.counts()


@pytest.mark.parametrize("url", ["mysql://me:hunter2@host/db", "hunter2", "sqlite://"])
def test_an_unusable_database_url_is_refused_without_showing_it(url):
    with pytest.raises(InvalidOptions, match="GROUPTALK_DATABASE_URL") as caught:
        Store(Settings(database_url=url))
    assert "hunter2" not in caught.value.message


def test_of_many_workers_only_one_claims_a_job(store):
    job = queue_job(store)
    assert [attempt.number for attempt in at_once(lambda: store.attempts.claim(job)) if attempt] == [1]


def test_an_attempt_that_lost_its_job_can_write_nothing(store):
    job = queue_job(store)
    stale = store.attempts.claim(job)
    let_leases_run_out(store)
    assert store.attempts.reap() == [job]
    current = store.attempts.claim(job)

    for write in (
        lambda: store.attempts.renew(stale),
        lambda: store.attempts.hand_back(stale),
        lambda: store.attempts.fail(stale, Reason(code="late", message="Late.")),
        lambda: store.attempts.succeed(stale, BUNDLE, METRICS, []),
    ):
        with pytest.raises(AttemptOver):
            write()
    assert store.models.listing("birds") is None
    store.attempts.succeed(current, BUNDLE, METRICS, [])
    assert [version.job for version in store.models.get("birds").versions] == [job]


@pytest.mark.parametrize(("verdict", "live", "codes"), [("unclear", 2, []), ("worse", 1, ["not_promoted"])])
def test_a_worse_version_does_not_replace_the_live_one(store, verdict, live, codes):
    store.models.publish("birds", BUNDLE)
    job = store.jobs.submit(JobRequest(dataset=add_part(store), name="birds", promote=True), None).id
    store.attempts.succeed(
        store.attempts.claim(job), BUNDLE, METRICS.model_copy(update={"verdict": verdict}), []
    )
    assert store.models.get("birds").live == live
    assert [warning.code for warning in store.jobs.get(job).warnings] == codes
    store.jobs.delete(job)
    judged = [(version.verdict, version.explanation) for version in store.models.get("birds").versions]
    assert judged == [(None, None), (verdict, METRICS.explanation)]


def test_a_version_does_not_replace_one_that_went_live_during_its_job(store):
    store.models.publish("birds", BUNDLE)
    job = store.jobs.submit(JobRequest(dataset=add_part(store), name="birds", promote=True), None).id
    attempt = store.attempts.claim(job)
    store.models.publish("birds", BUNDLE, promote=True)
    store.attempts.succeed(attempt, BUNDLE, METRICS, [])
    assert store.models.get("birds").live == 2
    assert "not compared" in store.jobs.get(job).warnings[0].message


def test_a_cancel_that_races_with_success_leaves_one_of_them(store):
    job = queue_job(store)
    attempt = store.attempts.claim(job)
    writes = [lambda: store.jobs.cancel(job), lambda: store.attempts.succeed(attempt, BUNDLE, METRICS, [])]

    def next_write():
        with suppress(Conflict):
            writes.pop()()
            return True
        return False

    assert sorted(at_once(next_write, times=2)) == [False, True]
    assert (store.jobs.get(job).status == "succeeded") == (store.models.listing("birds") is not None)


def test_three_crashes_fail_a_job_and_hand_backs_do_not_count(store):
    job = queue_job(store)
    for _ in range(3):
        assert store.jobs.get(job).status == "queued"
        store.attempts.hand_back(store.attempts.claim(job))
        store.attempts.crash(store.attempts.claim(job), "it was killed")
    assert store.jobs.get(job).error.code == "worker_crashed"
    assert store.attempts.claim(job) is None


def test_upkeep_gives_a_worker_one_round_to_renew_after_a_pause(store):
    job = queue_job(store)
    store.attempts.claim(job)
    let_leases_run_out(store)
    upkeep = Upkeep(store)
    upkeep.run()
    assert store.jobs.get(job).status == "running"
    upkeep.run()
    assert store.jobs.get(job).status == "queued"


def test_upkeep_removes_only_the_files_that_nobody_needs(store):
    queued, cancelled = queue_job(store), queue_job(store)
    store.jobs.cancel(cancelled)
    abandoned = store.home.root / "tmp" / "of-a-killed-process"
    for folder in (store.home.jobs / queued, store.home.jobs / cancelled, abandoned):
        folder.mkdir(parents=True)
    with store.home.scratch() as in_use:
        for folder in (abandoned, in_use.parent):
            os.utime(folder, (time.time() - 3600,) * 2)
        Upkeep(store).run()
        assert in_use.exists()
    assert not abandoned.exists()
    assert [folder.name for folder in store.home.jobs.iterdir()] == [queued]


def test_progress_never_goes_back(store):
    job = queue_job(store)
    steps = [Progress("base", 0.5, metrics={"loss": 2.0}), Progress("features", 0.1)]
    store.attempts.renew(store.attempts.claim(job), steps)
    events, over = store.jobs.events(job, after=2)
    assert [(event.stage, event.points) for event in events.values()] == [("base", {"loss": 2.0})]
    assert not over


def test_a_job_waits_for_its_dataset_and_keeps_the_state_it_was_given(store, tmp_path):
    dataset = add_part(store, files={"a.txt": "first", "b.txt": "kept"})
    add_part(store, dataset, {"a.txt": "second"}, checked=False)
    job = queue_job(store, dataset)
    store.attempts.announce_worker("idle")
    assert store.jobs.get(job).waiting.code == "dataset_checking"
    assert store.attempts.claim(job) is None

    add_part(store, dataset, {"a.txt": "third", "c.txt": "late"})
    assert store.attempts.next_unsent() == job
    files = assemble(store.home.dataset(dataset), store.attempts.claim(job).parts, tmp_path / "view")
    assert {file.name: file.read_text() for file in files.iterdir()} == {"a.txt": "second", "b.txt": "kept"}


def test_one_idempotency_key_sent_many_times_at_once_makes_one_job(store):
    request = JobRequest(dataset=add_part(store), name="birds")
    assert len({job.id for job in at_once(lambda: store.jobs.submit(request, None, "key"))}) == 1


def test_a_job_past_the_queue_limit_is_refused(store):
    for _ in range(store.retraining.max_queued_jobs):
        queue_job(store)
    with pytest.raises(Unavailable, match="GROUPTALK_MAX_QUEUED_JOBS"):
        queue_job(store)


def test_version_numbers_are_distinct_and_never_used_again(store):
    versions = at_once(lambda: store.models.publish("birds", BUNDLE), times=3)
    assert sorted((version.version, version.live) for version in versions) == [
        (1, True),
        (2, False),
        (3, False),
    ]
    store.models.delete("birds", 3)
    assert store.models.publish("birds", BUNDLE).version == 4
    store.models.delete("birds")
    assert list(store.home.model("birds").iterdir()) == []
    again = store.models.publish("birds", BUNDLE)
    assert (again.version, again.live) == (5, True)


def test_a_partial_bundle_never_becomes_a_version(store, tmp_path):
    partial = shutil.copytree(BUNDLE, tmp_path / "partial")
    os.truncate(partial / "weights.safetensors", 1000)
    with pytest.raises(InvalidBundle):
        store.attempts.succeed(store.attempts.claim(queue_job(store)), partial, METRICS, [])
    assert store.models.listing("birds") is None


def test_the_base_of_a_waiting_job_cannot_be_deleted(store):
    store.models.publish("birds", BUNDLE)
    store.models.publish("birds", BUNDLE)
    job = queue_job(store, base_model="birds:2")
    with pytest.raises(Conflict, match=job):
        store.models.delete("birds", 2)
    store.jobs.cancel(job)
    store.models.delete("birds", 2)
