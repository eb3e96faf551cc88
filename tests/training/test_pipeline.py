"""Whole runs on generated pictures of coloured shapes, whose captions come in two styles."""

import random
import shutil
from itertools import product

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from skimage import data

from grouptalk import Captioner
from grouptalk.bundles import Bundle, shipped_path
from grouptalk.datasets import read_dataset
from grouptalk.encoders import encoder_weights, load_encoder
from grouptalk.errors import ExportMismatch, InvalidBundle, InvalidDataset, InvalidOptions
from grouptalk.families.lstm.vocabulary import END, Vocabulary
from grouptalk.families.lstm.wording import Language
from grouptalk.images import decode_image
from grouptalk.settings import Settings
from grouptalk.text import as_sentence
from grouptalk.training import TrainingOptions
from grouptalk_models.families.lstm.cnn import Cnn
from grouptalk_models.families.lstm.export.bundle import read_bundle
from grouptalk_models.families.lstm.export.check import check_export
from grouptalk_models.families.lstm.export.graphs import describer_graph
from grouptalk_models.families.lstm.export.products import LstmGraph
from grouptalk_models.families.lstm.generation import generate
from grouptalk_models.pipeline import train_model
from tests.support.albums import CAPTIONS, save_photo
from tests.support.server import running_server

KINDS = list(product(["red", "blue"], ["circle", "square"]))
STYLES = ["A {colour} {shape} on white paper.", "This picture shows one {shape}, painted {colour} by hand."]


def draw(colour, shape, seed):
    rng = random.Random(f"{colour}{shape}{seed}")
    picture = Image.new("RGB", (128, 128), "white")
    left, top, size = rng.randint(4, 50), rng.randint(4, 50), rng.randint(40, 72)
    pen = ImageDraw.Draw(picture)
    (pen.ellipse if shape == "circle" else pen.rectangle)((left, top, left + size, top + size), colour)
    return picture


def shapes_dataset(folder, kinds, styles, each):
    folder.mkdir()
    for (colour, shape), seed in product(kinds, range(each)):
        draw(colour, shape, seed).save(file := folder / f"{colour}-{shape}-{seed}.png")
        file.with_suffix(".txt").write_text("\n".join(s.format(colour=colour, shape=shape) for s in styles))
    return read_dataset(folder)


def train(dataset, folder, *, base=None, on_progress=lambda progress: None, **options):
    report = train_model(
        dataset,
        TrainingOptions(**options),
        base=base,
        work_dir=folder / "work",
        output=folder / "shapes",
        settings=Settings(),
        on_progress=on_progress,
    )
    return Bundle.open(folder / "shapes"), report


def both_styles(colour, shape):
    return {style.format(colour=colour, shape=shape) for style in STYLES}


def features_of(pictures, weights=None):
    encoder = load_encoder("resnet50", Settings(), weights=weights)
    return torch.from_numpy(encoder.encode(np.stack([decode_image(picture).pixels for picture in pictures])))


def inputs_from(reader, features, word_count, count):
    names = [output.name for output in reader.get_outputs() if output.name not in ("image", "photo")]
    fixed = {"penalty": np.zeros(word_count, np.float32), "count": [count]}
    return fixed | dict(zip(names, reader.run(names, {"features": features, "others": [224]}), strict=True))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return shapes_dataset(tmp_path_factory.mktemp("data") / "shapes", KINDS, STYLES, each=12)


@pytest.fixture(scope="module")
def bundle(dataset, tmp_path_factory):
    return train(dataset, tmp_path_factory.mktemp("run"), encoder="resnet50", describers=2, epochs=30)[0]


def test_grouptalk_gives_each_style_a_describer(bundle):
    captioner = Captioner.load(bundle.path)
    written = [
        [captioner.caption(draw(*kind, 99), describer=k).captions[0].text for kind in KINDS] for k in (0, 1)
    ]
    wanted = [[style.format(colour=colour, shape=shape) for colour, shape in KINDS] for style in STYLES]
    assert sorted(written) == wanted
    assert sorted(entry.description.split()[0] for entry in bundle.manifest.describers) == [
        "Longer",
        "Shorter",
    ]


def test_export_keeps_the_captions_and_runs_under_stock_onnxruntime(bundle):
    trained, features = read_bundle(bundle), features_of([draw(*kind, 98) for kind in KINDS])
    rules = Language(trained.vocabulary, "en", trained.search).rules
    reader = onnxruntime.InferenceSession(bundle.path / "reader.onnx")
    for entry, network in zip(bundle.manifest.describers, trained.model.describers, strict=True):
        describer = onnxruntime.InferenceSession(bundle.path / entry.file)
        for row, in_torch in zip(
            features, generate(trained.model, network, trained.model.reader(features), rules), strict=True
        ):
            fixed = inputs_from(reader, row[None].numpy(), len(trained.vocabulary), count=1)
            state, words = np.zeros((1, 1, 1, describer.get_inputs()[1].shape[3]), np.float32), [END]
            while len(words) == 1 or words[-1] != END:
                top, state = describer.run(
                    ["top_words", "next_state"], {**fixed, "word": [[words[-1:]]], "state": state}
                )
                words.append(top.item())
            assert tuple(words[1:-1]) == in_torch
            assert as_sentence(trained.vocabulary.decode(in_torch)) in {
                s for k in KINDS for s in both_styles(*k)
            }


def test_a_server_returns_both_styles_and_ranks_with_the_new_words(bundle, tmp_path):
    archive = shutil.make_archive(tmp_path / "shapes", "zip", bundle.path)
    draw("blue", "square", 97).save(picture := tmp_path / "picture.png")
    with running_server(default_model="fast") as server, open(archive, "rb") as upload:  # noqa: PTH123
        server.client.post("/models/shapes/versions", content=upload.read()).raise_for_status()
        answer = server.client.post("/caption?diverse=true&model=shapes", content=picture.read_bytes()).json()
        texts = [answer["captions"][0]["text"], "A red circle on white paper."]
        ranked = server.client.post(
            "/rank?model=shapes", files={"image": picture.read_bytes()}, data={"texts": texts}
        )
    assert {caption["text"] for caption in answer["captions"]} == both_styles("blue", "square")
    right, wrong = ranked.json()["scores"]
    assert right == pytest.approx(answer["captions"][0]["confidence"])
    assert wrong < 0.5 < right


def test_a_graph_that_differs_from_torch_is_refused(bundle, tmp_path):
    model, features = read_bundle(bundle).model.eval(), features_of([draw("red", "circle", 0)])
    check_export(model, bundle, features)
    swapped = Bundle.open(shutil.copytree(bundle.path, tmp_path / "swapped"))
    graph = LstmGraph(swapped.path / "team.onnx")
    backwards = range(len(model.describers))[::-1]
    describer_graph(graph, model, read_bundle(bundle).vocabulary, backwards)
    with pytest.raises(ExportMismatch, match=r"team\.onnx"):
        check_export(model, swapped, features)
    model.describers = model.describers[::-1]
    with pytest.raises(ExportMismatch, match=r"describer-0\.onnx"):
        check_export(model, bundle, features)


@pytest.mark.parametrize("file", ["weights.safetensors", "describer-1.onnx", "vocabulary.json"])
def test_a_damaged_bundle_is_refused_by_the_files_name(bundle, tmp_path, file):
    damaged = shutil.copytree(bundle.path, tmp_path / "damaged")
    (damaged / file).write_bytes((damaged / file).read_bytes()[:-1])
    with pytest.raises(InvalidBundle, match=file):
        Captioner.load(damaged)


def test_an_interrupted_run_resumes_and_ends_as_an_unbroken_one(dataset, tmp_path):
    options = {"encoder": "resnet50", "describers": 2, "epochs": 2}
    unbroken, _ = train(dataset, tmp_path / "unbroken", **options)

    def interrupt(progress):
        if "mbleu_4" in progress.metrics:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(dataset, tmp_path / "broken", on_progress=interrupt, **options)
    seen = []
    resumed, _ = train(dataset, tmp_path / "broken", on_progress=seen.append, **options)
    assert resumed.digest == unbroken.digest
    assert list(dict.fromkeys(p.stage for p in seen)) == [
        "features",
        "grouptalk",
        "ranker",
        "export",
        "evaluation",
    ]
    assert [p.fraction for p in seen] == sorted(p.fraction for p in seen)


def test_fine_tuning_learns_new_words_and_keeps_the_old_subjects(bundle, tmp_path):
    greens = shapes_dataset(tmp_path / "greens", [("green", "circle"), ("green", "square")], STYLES, each=8)
    tuned, report = train(greens, tmp_path, base=bundle)
    assert report.new_words == tuned.manifest.training.words == ["green"]
    assert "not_a_photo_off" in [warning.code for warning in report.warnings]
    assert report.after["bleu_4"] > report.before["bleu_4"]
    captioner = Captioner.load(tuned.path)
    for kind in [("green", "circle"), ("red", "square"), ("blue", "circle")]:
        assert captioner.caption(draw(*kind, 96)).captions[0].text in both_styles(*kind)


def test_a_fine_tuned_cnn_is_exported_and_served(bundle, dataset, tmp_path):
    tuned, _ = train(dataset, tmp_path, base=bundle, epochs=1, finetune_encoder=True)
    published, weights = load_file(encoder_weights("resnet50", Settings())), load_file(tuned.encoder_weights)
    assert {name.split(".")[0] for name in weights if not weights[name].equal(published[name])} == {"layer4"}

    picture = draw("red", "square", 95)
    with torch.no_grad():
        pixels = torch.tensor(decode_image(picture).pixels[None])
        before, after = (Cnn("resnet50", version)(pixels) for version in (published, weights))
    captioner = Captioner.load(tuned.path)
    served = torch.from_numpy(captioner.encoder.encode(pixels.numpy()))
    assert (served - after).norm() < (served - before).norm() / 10
    assert captioner.caption(picture).captions[0].text in both_styles("red", "square")


def test_an_encoder_other_than_the_bases_is_refused(bundle, dataset, tmp_path):
    with pytest.raises(InvalidOptions, match="uses the encoder resnet50"):
        train(dataset, tmp_path, base=bundle, encoder="siglip2")


def test_every_describer_takes_up_a_new_name_and_other_subjects_keep_theirs(tmp_path):
    for number in range(24):
        save_photo(file := tmp_path / "album" / f"{number}.jpg", number)
        file.with_suffix(".txt").write_text(
            list(CAPTIONS.values())[number % 4].replace("tabby cat", "zorple")
        )
    tuned, report = train(
        read_dataset(tmp_path / "album"), tmp_path, base=Bundle.open(shipped_path("fast")), epochs=25
    )
    captioner = Captioner.load(tuned.path)
    cat, photographer = (Image.fromarray(photo) for photo in (data.chelsea()[:, ::-1], data.camera()))
    assert sum("zorple" in c.text for c in captioner.caption(cat, diverse=True).captions) >= 4
    assert not any("zorple" in c.text for c in captioner.caption(photographer, diverse=True).captions)
    assert not report.warnings  # of lost variety, for one


def test_the_fused_graph_computes_what_each_describers_own_file_does():
    folder, rng = shipped_path("fast"), np.random.default_rng(0)
    reader, fused_graph = (
        onnxruntime.InferenceSession(folder / name) for name in ("reader.onnx", "team.onnx")
    )
    features = features_of([Image.fromarray(data.coffee()), Image.fromarray(data.rocket())]).numpy()
    fixed = inputs_from(reader, features, len(Vocabulary.load(folder / "vocabulary.json")), count=5)
    words = rng.integers(100, size=(5, 2, 3))
    states = rng.uniform(-1, 1, (5, 2, 3, fused_graph.get_inputs()[1].shape[3])).astype(np.float32)
    together = fused_graph.run(None, {**fixed, "word": words, "state": states})
    for k in range(5):
        describer = onnxruntime.InferenceSession(folder / f"describer-{k}.onnx")
        alone = describer.run(None, {**fixed, "word": words[[k]], "state": states[[k]]})
        for fused, own in zip(together, alone, strict=True):
            np.testing.assert_array_equal(fused[k], own[0])


def test_an_lstm_learns_no_caption_that_lacks_spaces(bundle, tmp_path):
    chinese = "白纸上有一个图形。"
    with pytest.raises(InvalidDataset, match="start from accurate"):
        train(shapes_dataset(tmp_path / "all", KINDS, [chinese], each=3), tmp_path, base=bundle)
    mixed = shapes_dataset(tmp_path / "some", KINDS, [STYLES[0], chinese], each=3)
    _, report = train(mixed, tmp_path, base=bundle, epochs=1)
    assert report.new_words == []
    assert "unsupported_script" in [warning.code for warning in report.warnings]
