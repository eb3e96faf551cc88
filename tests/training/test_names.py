"""Names from three photos each, from the job to the caption."""

import io

import pytest
from PIL import Image

from grouptalk import Captioner
from grouptalk.bundles import Bundle, shipped_path
from grouptalk.datasets import read_dataset
from grouptalk.errors import InvalidBundle
from grouptalk.families.manifest import SUBJECTS
from grouptalk.settings import Settings
from grouptalk.training import TrainingOptions
from grouptalk_models.pipeline import train_model
from grouptalk_models.training.manifests import write_manifest
from tests.support.albums import save_dataset, save_photo

CAT, CUP, ASTRONAUT, ROCKET = range(4)


def view(folder, subject, number):
    return save_photo(folder / f"{subject}-{number}.jpg", subject + 4 * number)


def train(dataset, folder, base, **options):
    report = train_model(
        dataset,
        TrainingOptions(**options),
        base=base,
        work_dir=folder / "work",
        output=folder / "bundle",
        settings=Settings(),
        on_progress=lambda progress: None,
    )
    return Bundle.open(folder / "bundle"), report


def teach(folder, base, **subjects):
    for name, subject in subjects.items():
        for number in (0, 1, 3):
            view(folder / "photos" / name, subject, number)
    return train(read_dataset(folder / "photos", subjects=True), folder, base)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    base = Bundle.open(shipped_path("general"))
    return teach(tmp_path_factory.mktemp("names"), base, Chelsea=CAT, Aurora=CUP, Eileen=ASTRONAUT)


@pytest.fixture(scope="module")
def captioner(taught):
    return Captioner.load(taught[0].path)


def best(captioner, photo, **options):
    return captioner.caption(photo, **options).captions[0].text


def test_the_report_counts_photos_recognised_from_the_others_and_refuses_a_person(taught):
    _, report = taught
    assert report.new_words == ["Aurora", "Chelsea"]
    assert report.after == {"right_name": 100, "wrong_name": 0, "stray_name": 0}
    assert report.verdict == "unclear"  # six photos
    assert [(w.code, "Eileen" in w.message) for w in report.warnings] == [("person_not_named", True)]
    assert all(s.references[0] in s.after[0] and s.references[0] not in s.before[0] for s in report.samples)


def test_an_unseen_photo_gets_its_name_also_when_compressed_and_another_gets_none(captioner, tmp_path):
    Image.open(cat := view(tmp_path, CAT, 6)).save(webp := io.BytesIO(), "WEBP", quality=40)
    for photo in (cat, webp.getvalue()):
        words = best(captioner, photo).rstrip(".").split()
        assert "Chelsea" in words
        assert "cat" not in words
    rocket = view(tmp_path, ROCKET, 0)
    assert best(captioner, rocket) == best(Captioner.load("general"), rocket)


def test_a_named_caption_keeps_to_the_options(captioner, tmp_path):
    cup = view(tmp_path, CUP, 6)
    short, narrow = best(captioner, cup, max_words=5), best(captioner, cup, max_chars=32)
    assert ("Aurora" in short, len(short.split()) <= 5) == (True, True)
    assert ("Aurora" in narrow, len(narrow) <= 32) == (True, True)
    assert "Aurora" not in best(captioner, cup, exclude="aurora")
    prefixed = best(captioner, cup, prefix="A cup")
    assert prefixed.startswith("A cup")
    assert "Aurora" in prefixed


def test_later_jobs_keep_the_names_and_replace_one_that_is_taught_again(taught, tmp_path):
    second, _ = teach(tmp_path / "second", taught[0], aurora=ROCKET)
    captions = read_dataset(save_dataset(tmp_path / "captions", 10))
    third, _ = train(captions, tmp_path / "third", second, epochs=1, describers=1)

    captioner = Captioner.load(third.path)
    cat, cup, rocket = (best(captioner, view(tmp_path, subject, 6)) for subject in (CAT, CUP, ROCKET))
    assert ("Chelsea" in cat, "aurora" in cup.lower(), "aurora" in rocket.lower()) == (True, False, True)

    mismatched = write_manifest(
        third.path, third.manifest.model_copy(update={"subjects": third.manifest.subjects[:1]})
    )
    with pytest.raises(InvalidBundle, match=SUBJECTS):
        mismatched.load_recogniser()
