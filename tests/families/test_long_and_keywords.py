"""`detail=long` and `keywords` by every way in, on a tiny model that lists the same words for any picture."""

import json
import re
import subprocess
import sys

import pytest

from grouptalk import Captioner
from grouptalk.errors import InvalidOptions
from grouptalk.families.vlm.encoding import PictureEncoder
from tests.support import tiny_vlm
from tests.support.albums import save_photo
from tests.support.photoprism import labels_schema, photoprism_request
from tests.support.retraining import zipped
from tests.support.server import running_server

BOTH = {"detail": "long", "keywords": True}


@pytest.fixture(scope="module")
def bundle(vlm_trainer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("listing") / "bundle"
    return tiny_vlm.export(vlm_trainer, folder, keywords=tiny_vlm.keyword_adapter(vlm_trainer)).path


@pytest.fixture(scope="module")
def captioner(bundle):
    return Captioner.load(bundle)


@pytest.fixture(scope="module")
def cat(tmp_path_factory):
    return save_photo(tmp_path_factory.mktemp("album") / "cat.jpg")


@pytest.fixture(scope="module")
def answer(captioner, cat):
    return captioner.caption(cat, **BOTH)


@pytest.fixture(scope="module")
def server(bundle):
    with running_server(default_model="fast") as server:
        files = zipped({file.name: file.read_bytes() for file in bundle.iterdir()})
        server.client.post("/models/tiny/versions", content=files).raise_for_status()
        yield server


def sentences(result):
    (caption,) = result.captions
    return re.split(r"(?<=\.) ", caption.text)


def said(body):
    return body["captions"], body["keywords"]


def test_a_description_is_the_best_caption_and_then_other_describers(captioner, cat, answer):
    best, *others = captioner.caption(cat, diverse=True).captions
    first, *further = sentences(answer)
    assert first == best.text
    assert further
    assert set(further) <= {caption.text for caption in others}
    weakest = min(each.confidence for each in (best, *others) if each.text in (first, *further))
    assert answer.captions[0].confidence == weakest


def test_keywords_come_in_the_listed_order_and_only_when_asked_for(captioner, cat, answer):
    assert answer.keywords == tiny_vlm.KEYWORDS
    plain, with_keywords = captioner.caption(cat), captioner.caption(cat, keywords=True)
    assert (with_keywords.captions, with_keywords.keywords) == (plain.captions, answer.keywords)
    assert "keywords" not in plain.model_dump()


def test_both_come_from_one_reading_of_the_picture(captioner, cat, monkeypatch):
    read, encode = [], PictureEncoder.encode
    monkeypatch.setattr(PictureEncoder, "encode", lambda *given: read.append(given) or encode(*given))
    captioner.caption(cat, **BOTH)
    assert len(read) == 1


def test_prefix_opens_the_description_and_exclude_holds_throughout(captioner, cat):
    result = captioner.caption(cat, **BOTH, prefix="A cup", exclude="Cat")
    first, *further = sentences(result)
    assert first.startswith("A cup")
    assert further
    assert not any(sentence.startswith("A cup") for sentence in further)
    assert not re.search(r"\bcat\b", " ".join([first, *further, *result.keywords]))


def test_a_description_that_cannot_reach_min_words_is_an_error(captioner, cat):
    with pytest.raises(InvalidOptions) as caught:
        captioner.caption(cat, detail="long", min_words=60)
    assert caught.value.code == "no_caption_fits"


def test_a_batch_with_distinct_gets_both_too(captioner, cat, answer):
    results = captioner.caption_batch([cat, cat], distinct=True, **BOTH)
    assert [(len(sentences(each)) > 1, each.keywords) for each in results] == [(True, answer.keywords)] * 2


def test_a_bundle_without_the_adapter_refuses_keywords(vlm_bundle, cat):
    with pytest.raises(InvalidOptions, match="Use the model accurate") as caught:
        Captioner.load(vlm_bundle).caption(cat, keywords=True)
    assert caught.value.param == "keywords"


def test_the_routes_give_what_the_library_gives(server, cat, answer):
    photo, options = cat.read_bytes(), BOTH | {"model": "tiny:1"}
    alone = server.client.post("/caption", params=options, content=photo).json()
    batch = server.client.post("/caption/batch", data=options, files={"images": photo}).json()
    assert said(alone) == said(batch["results"][0]) == said(answer.model_dump())


def test_photoprism_gets_the_keywords_as_labels_with_their_scores(server, captioner, cat, answer):
    request = photoprism_request(cat.read_bytes(), labels_schema()) | {"model": "tiny:1"}
    [message] = server.client.post("/v1/responses", json=request).json()["output"]
    assert json.loads(message["content"][0]["text"])["labels"] == [
        {"name": word, "confidence": score, "topicality": score}
        for word, score in zip(answer.keywords, captioner.rank(cat, answer.keywords), strict=True)
    ]


@pytest.mark.parametrize("is_remote", [False, True], ids=["here", "on a server"])
def test_the_command_writes_a_tag_line_and_a_description(server, answer, tmp_path, monkeypatch, is_remote):
    monkeypatch.setenv("GROUPTALK_HOME", str(server.home))
    photo = save_photo(tmp_path / "cat.jpg")
    flags = ["--model=tiny:1", "--detail=long", "--keywords", "--sidecar=.txt", "--sidecar=.caption"]
    where = ["--server", server.url] * is_remote
    subprocess.run([sys.executable, "-m", "grouptalk_cli", "caption", photo, *flags, *where], check=True)
    assert photo.with_suffix(".txt").read_text() == ", ".join(answer.keywords)
    assert photo.with_suffix(".caption").read_text() == answer.captions[0].text
