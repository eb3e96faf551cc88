"""What a server says about a pinned data folder: recorded with the release, and compared later."""

import hashlib
import io
import re
import zipfile

import httpx
from PIL import Image
from skimage import data

from tests.support.albums import CAPTIONS
from tests.support.retraining import events_of

MODEL = "pinned"


def records_of(client: httpx.Client) -> dict:
    def get(path: str) -> httpx.Response:
        return client.get(path).raise_for_status()

    (dataset,), (job,) = get("/datasets").json()["items"], get("/jobs").json()["items"]
    (listed,) = (model for model in get("/models").json()["items"] if model["name"] == MODEL)
    pictures = re.findall(r'"data:image/[^"]+"', get(f"/jobs/{job['id']}/report").text)
    with zipfile.ZipFile(io.BytesIO(get(f"/models/{MODEL}/versions/1/download").content)) as bundle:
        files = {name: _digest(bundle.read(name)) for name in bundle.namelist()}
    return {
        "dataset": get(f"/datasets/{dataset['id']}").json(),
        "job": get(f"/jobs/{job['id']}").json(),
        "events": list(events_of(client, job["id"]).values()),
        "report_pictures": [_digest(picture.encode()) for picture in pictures],
        "model": listed,
        "bundle_files": files,
    }


def captions_of(client: httpx.Client) -> dict:
    """Each subject's best caption, and the scores of all subjects' captions against it."""
    answers = {}
    for subject in CAPTIONS:
        png = io.BytesIO()
        Image.fromarray(getattr(data, subject)()).save(png, "PNG", compress_level=1)
        request = {"params": {"model": MODEL}, "files": {"image": png.getvalue()}}
        result = client.post("/caption", **request).raise_for_status().json()
        ranked = client.post("/rank", data={"texts": list(CAPTIONS.values())}, **request).raise_for_status()
        answers[subject] = {
            "model": result["model"],
            "text": result["captions"][0]["text"],
            "scores": [result["captions"][0]["confidence"], *ranked.json()["scores"]],
        }
    return answers


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
