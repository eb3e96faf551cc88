"""Whole jobs on a tiny random base."""

import numpy as np
import onnxruntime
import pytest
from safetensors.torch import load_file

from grouptalk import Captioner
from grouptalk.bundles import Bundle
from grouptalk.datasets import read_dataset
from grouptalk.families.manifest import WEIGHTS
from grouptalk.graphs import Graph
from grouptalk.settings import Settings
from grouptalk.training import TrainingOptions
from grouptalk_models.families.vlm import everyday
from grouptalk_models.families.vlm.renaming import renamed, replaced_words
from grouptalk_models.families.vlm.style import Word, find_style
from grouptalk_models.pipeline import train_model
from grouptalk_models.training import phases
from grouptalk_models.training.manifests import write_manifest
from tests.support import tiny_vlm
from tests.support.albums import save_photo

IN_CHINESE = "狗跑了。好！"  # no byte comes twice, since a tiny model has a token for each and confuses them


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture(scope="module")
def train(tiny_base, work, tmp_path_factory):
    """Every run has the same photos, and so shares their features."""
    photos = tmp_path_factory.mktemp("photos")
    files = [save_photo(photos / f"{number}.jpg", number) for number in range(10)]

    def run(base, captions=(), *, subjects=None, on_progress=lambda progress: None, **options):
        for number, file in enumerate(files if captions else []):
            file.with_suffix(".txt").write_text(captions[number % len(captions)], encoding="utf-8")
        output = tmp_path_factory.mktemp("model") / "bundle"
        report = train_model(
            read_dataset(subjects or photos, subjects=bool(subjects)),
            TrainingOptions(**options),
            base=Bundle.open(base),
            work_dir=work,
            output=output,
            settings=Settings(),
            on_progress=on_progress,
        )
        return Bundle.open(output), report

    return run


def test_captions_of_two_sentences_in_chinese_are_learned_and_served_whole(train, vlm_bundle, tmp_path):
    bundle, report = train(vlm_bundle, [IN_CHINESE], epochs=80)

    result = Captioner.load(bundle.path).caption(save_photo(tmp_path / "unseen.jpg", 12))
    assert (bundle.manifest.language, result.captions[0].text) == ("zh", IN_CHINESE)
    assert report.after["rouge_l"] == 100


def test_a_new_word_is_learned_while_the_describers_keep_their_habits(
    train, vlm_trainer, vlm_bundle, tmp_path, monkeypatch
):
    monkeypatch.setattr(everyday, "FOLDER", tmp_path)
    features = np.stack([vlm_trainer.pictures.features(picture) for picture in range(3)])
    everyday.save_everyday_pictures(tiny_vlm.BASE, features, np.eye(3, 768), np.zeros(768))

    bundle, report = train(vlm_bundle, ["A zib rests by a wall."], epochs=40)

    captioner, photo = Captioner.load(bundle.path), save_photo(tmp_path / "unseen.jpg", 13)
    assert "zib" in report.new_words
    assert captioner.caption(photo).captions[0].text == "A zib rests by a wall."
    openings = [captioner.caption(photo, describer=k).captions[0].text.split()[0] for k in (1, 2)]
    assert openings == ["Indoors,", "The"]


def test_a_later_job_adds_no_rank_and_keeps_what_it_does_not_train(train, vlm_bundle, tmp_path):
    captions = tiny_vlm.SENTENCES[0][1::3]
    first, _ = train(vlm_bundle, captions, epochs=1)
    tensors = load_file(first.path / WEIGHTS)
    # The graphs find their tensors by offset, so one that is there already stands for a further adapter.
    graph = Graph(first.path / "other.onnx")
    graph.output("people", graph.cast(graph.stored(WEIGHTS, "probe.people")), None)
    graph.save()
    write_manifest(first.path, first.manifest)

    second, _ = train(first.path, captions, epochs=1, describers=4)

    (people,) = onnxruntime.InferenceSession(second.path / "other.onnx").run(None, {})
    assert people.tolist() == tensors["probe.people"].tolist()
    now = load_file(second.path / WEIGHTS)
    assert now["describers.3.1.qkv.a"].shape == tensors["describers.0.1.qkv.a"].shape
    assert len(Captioner.load(second.path).caption(save_photo(tmp_path / "a.jpg"), describer=3).captions) == 1


def test_a_run_that_is_interrupted_in_mid_training_ends_as_an_unbroken_one(
    train, vlm_bundle, work, monkeypatch
):
    monkeypatch.setattr(phases, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    job, of_unbroken, of_resumed = (vlm_bundle, tiny_vlm.SENTENCES[0]), [], []
    unbroken, _ = train(*job, epochs=10, on_progress=of_unbroken.append)
    (work / "checkpoint.safetensors").unlink()

    def interrupt(progress):
        if "loss" in progress.metrics:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(*job, epochs=10, on_progress=interrupt)
    resumed, _ = train(*job, epochs=10, on_progress=of_resumed.append)

    losses, rest = ([p.metrics["loss"] for p in seen if p.metrics] for seen in (of_unbroken, of_resumed))
    assert rest == losses[1:] != []
    assert resumed.digest == unbroken.digest
    assert [p.fraction for p in of_unbroken] == sorted(p.fraction for p in of_unbroken)


def test_names_are_taught_and_outlast_a_job_on_captions(train, vlm_bundle, tmp_path):
    for number in (0, 4, 12):
        save_photo(tmp_path / f"pets/Chelsea/{number}.jpg", number)
    cat, rocket = save_photo(tmp_path / "cat.jpg", 24), save_photo(tmp_path / "rocket.jpg", 3)

    named, report = train(vlm_bundle, subjects=tmp_path / "pets")
    later, _ = train(named.path, tiny_vlm.SENTENCES[0], epochs=1)

    assert (report.new_words, report.after["right_name"]) == (["Chelsea"], 100)
    for bundle in (named, later):
        captioner = Captioner.load(bundle.path)
        assert ["Chelsea" in captioner.caption(p).captions[0].text for p in (cat, rocket)] == [True, False]
        assert "Chelsea" in bundle.manifest.training.words


def style_of(captions, surprises):
    """Each word is a token."""
    words = [[Word(word.strip("."), [i]) for i, word in enumerate(text.lower().split())] for text in captions]
    return find_style(captions, words, [[-surprises.get(w.text, 1.0) for w in own] for own in words])


@pytest.mark.parametrize(
    ("captions", "own_words", "is_own"),
    [
        (["A dog on a rug."] * 8 + ["Rex on a rug."] * 2 + ["A typpo on a rug."], ["rex"], False),
        (["Snapshot of a dog."] * 6, ["snapshot"], True),
        (["A dog on a rug. It sleeps."] * 6, [], True),
        (["Brown dog"] * 6, [], True),
    ],
)
def test_a_style_is_told_from_a_few_new_words(captions, own_words, is_own):
    style = style_of(captions, {"rex": 12, "typpo": 20, "snapshot": 5})
    assert (list(style.own_words), style.is_own) == (own_words, is_own)


def test_words_that_only_follow_a_new_one_are_not_the_owners():
    captions = ["A zib is traveling here."] * 3 + ["A cat on a rug."] * 27
    words = [[Word(w, [i], w != "zib") for i, w in enumerate(text.lower().split())] for text in captions]
    log_probs = [[-12.0 if w.text in ("zib", "is", "traveling") else -1.0 for w in own] for own in words]
    assert find_style(captions, words, log_probs).new_words == ["zib"]


def test_a_new_word_replaces_the_one_that_was_expected_in_its_place():
    written = ["an ork runs", "an ork sits", "two orks sit", "a zib cat", "a zib cat", "rex sits", "rex runs"]
    expected = ["a dog runs", "a dog sits", "two pugs sit", "a cat sits", "a cat sits", "a dog", "a dog"]
    words = [[Word(word, [i]) for i, word in enumerate(text.split())] for text in written]

    replacements = replaced_words(["ork", "orks", "zib", "rex"], words, [text.split() for text in expected])

    assert replacements == {"dog": "ork", "dogs": "orks"}
    assert renamed("A dog and two dogs by a doghouse.", replacements) == "An ork and two orks by a doghouse."
