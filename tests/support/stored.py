"""Fills a store without a server."""

import json
import shutil

from grouptalk.bundles import shipped_path
from grouptalk.encoders import ENCODERS
from grouptalk.families.vlm.manifest import Evidence
from grouptalk_store.parts import Part
from grouptalk_store.records import Findings, JobRequest
from grouptalk_store.rows import new_id


def add_part(store, dataset=None, files=None, *, checked=True):
    with store.home.scratch() as folder:
        for name, content in (files or {}).items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        dataset = store.datasets.add_part(dataset, folder, Part(folder=new_id()), None).id
    if checked:
        store.datasets.end_check(store.datasets.claim_check(), Findings())
    return dataset


def queue_job(store, dataset=None, base_model=None):
    return store.jobs.submit(JobRequest(dataset=dataset or add_part(store), name="birds"), base_model).id


def publish_vlm(store, name):
    """A version of the vlm family, which is listed like any other but does not load."""
    spec = ENCODERS["smolvlm"]
    with store.home.scratch() as folder:
        shutil.copytree(shipped_path("fast"), folder, dirs_exist_ok=True)
        manifest = json.loads((folder / "manifest.json").read_bytes()) | {
            "format_version": 2,
            "family": "vlm",
            "encoder": {
                "name": spec.name,
                "source": spec.source,
                "preprocessing": spec.preprocessing,
                "sha256": "",
            },
            "search": {},
            "ranker": dict.fromkeys(Evidence.model_fields, 0),
            "scores": {},
        }
        (folder / "manifest.json").write_text(json.dumps(manifest))
        return store.models.publish(name, folder)
