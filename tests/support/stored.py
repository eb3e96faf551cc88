"""Fills a store without a server."""

from grouptalk_store.parts import Part
from grouptalk_store.records import Findings, JobRequest
from grouptalk_store.rows import new_id


def add_part(store, dataset=None, files=None, *, checked=True):
    with store.home.scratch() as folder:
        for name, content in (files or {}).items():
            (folder / name).write_text(content)
        dataset = store.datasets.add_part(dataset, folder, Part(folder=new_id()), None).id
    if checked:
        store.datasets.end_check(store.datasets.claim_check(), Findings())
    return dataset


def queue_job(store, dataset=None, base_model=None):
    return store.jobs.submit(JobRequest(dataset=dataset or add_part(store), name="birds"), base_model).id
