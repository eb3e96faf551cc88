import json
import unicodedata

import pytest

from tests.support.albums import save_dataset
from tests.support.dataset_files import PICTURE, write_files

CAT, DOG = "A cat sleeps in a café", "A dog runs along the beach"


@pytest.fixture
def evaluate(grouptalk, tmp_path):
    """Scores a results file against two photos that have one file name, and the ids 7 and 8."""
    table = f"id,image,caption\n7,cats/1.jpg,{CAT}\n8,dogs/1.jpg,{DOG}\n"
    write_files(tmp_path / "pets", {"cats/1.jpg": PICTURE, "dogs/1.jpg": PICTURE, "captions.csv": table})

    def run(results: str):
        write_files(tmp_path, {"results.json": results})
        return grouptalk("evaluate", "pets", "--results", "results.json", "--json")

    return run


def lines(*entries: tuple[object, str]) -> str:
    return "\n".join(json.dumps({"image_id": image, "caption": caption}) for image, caption in entries)


@pytest.mark.parametrize(
    "results",
    [
        pytest.param(lines((8, DOG), (7, CAT)), id="ids"),
        pytest.param(lines((8.0, DOG), (7.0, CAT)), id="ids from pandas"),
        pytest.param(lines(("dogs\\1.jpg", DOG), ("cats\\1.jpg", CAT)), id="paths from Windows"),
        pytest.param(lines(("/data/pets/dogs/1.jpg", DOG), ("./cats/1.jpg", CAT)), id="longer paths"),
        pytest.param(lines((7, unicodedata.normalize("NFD", CAT)), (8, DOG)), id="accent stored apart"),
        pytest.param(lines((7, f"\x1b[32m{CAT}\x1b[0m"), (8, f"{DOG}\0")), id="control characters"),
    ],
)
def test_the_references_own_words_get_full_marks(evaluate, results):
    [scores] = evaluate(results).lines
    assert [scores[name] for name in ("images", "bleu_4", "rouge_l", "cider")] == pytest.approx(
        [2, 100, 100, 1000]
    )


@pytest.mark.parametrize(
    ("results", "reason"),
    [
        (lines(("1.jpg", CAT)), "'1.jpg' could be cats/1.jpg or another image"),
        (lines((1, CAT)), "'1' could be cats/1.jpg or another image"),
        (lines((7, CAT), ("birds/1.jpg", DOG)), "no caption for 1 of the 2 images, such as dogs/1.jpg"),
        (lines((7, CAT), (8, DOG)) + '\n{"image_id": 9 "caption": "A bird"}', "line 3"),
        ('[{"image_id": 7, "caption": null}]', "Entry 1 of results.json has no `caption`"),
        ('[{"id": 7, "caption": "A cat"}]', "Entry 1 of results.json has no `image_id`"),
    ],
)
def test_results_that_cannot_be_scored_are_refused_with_the_cause(evaluate, results, reason):
    outcome = evaluate(results)
    assert (outcome.status, outcome.out) == (1, "")
    assert reason in outcome.err


def test_a_test_split_that_is_not_there_is_an_error(grouptalk, tmp_path):
    save_dataset(tmp_path / "set", images=4)
    outcome = grouptalk("evaluate", "set", "--split", "test")
    assert (outcome.status, outcome.out) == (1, "")
    assert "--split can be: all" in outcome.err


def test_what_the_caption_command_prints_scores_as_its_model_does(grouptalk, tmp_path):
    save_dataset(tmp_path / "set", images=4)
    printed = grouptalk("caption", "set", "--diverse", "--json").out
    write_files(tmp_path, {"results.jsonl": printed})

    [of_file] = grouptalk("evaluate", "set", "--results", "results.jsonl", "--json").lines
    [of_model] = grouptalk("evaluate", "set", "--json").lines

    assert of_file["bleu_1"] > 0
    assert of_file == pytest.approx({name: of_model[name] for name in of_file}, abs=1e-3)


@pytest.mark.parametrize(("folders", "images"), [(("bus", "car", "train"), 3), (("test", "train"), 1)])
def test_every_category_is_scored_and_a_split_that_was_chosen_is_named(grouptalk, tmp_path, folders, images):
    for folder in folders:
        write_files(tmp_path / "set", {f"{folder}/1.jpg": PICTURE, f"{folder}/1.txt": DOG})
    write_files(tmp_path, {"results.json": lines(*((f"{folder}/1.jpg", DOG) for folder in folders))})

    outcome = grouptalk("evaluate", "set", "--results", "results.json", "--json")

    assert outcome.lines[0]["images"] == images
    assert ("Scoring the test split" in outcome.err) == ("test" in folders)
