"""Whatever a standard writer wrote is read back as it was meant."""

import csv
import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from grouptalk.datasets import read_dataset
from tests.support.dataset_files import captions_of, picture, write_files

seeded = settings(max_examples=100, derandomize=True, database=None, deadline=None)

WORDS = [
    "dog",
    "NA",
    "null",
    "2024",
    "1,000",
    "F-16",
    "don't",
    "café",
    "Œuf",
    '"',
    '12"',
    ",",
    ";",
    "|",
    "#1",
    "\\",
    "=1+1",
]
captions = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)
captions = captions.filter(lambda text: any(map(str.isalnum, text)))
captions = captions.filter(lambda text: text.count("2024") + text.count("1,000") < 4)  # else they are a box
names = st.text("abé1 ._-", max_size=6).map(lambda middle: f"p{middle}x.jpg")
datasets = st.dictionaries(
    names, st.lists(captions, min_size=1, max_size=3, unique=True), min_size=1, max_size=4
)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
PHOTO = picture("any")


def assert_reads_back(expected: dict[str, list[str]], files: dict[str, bytes]) -> None:
    with TemporaryDirectory() as folder:
        dataset = read_dataset(write_files(Path(folder), {**dict.fromkeys(expected, PHOTO), **files}))
    assert dataset.problems == []
    assert captions_of(dataset) == {image: tuple(texts) for image, texts in expected.items()}


@seeded
@given(
    datasets,
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encodings,
    st.data(),
)
def test_tables(expected, delimiter, quoting, encoding, data):
    rows = [[image, caption] for image, texts in expected.items() for caption in texts]
    rows = (
        data.draw(st.sampled_from([[], [["Image", "Caption"]], [["A title"], [], ["file", "text"]]])) + rows
    )
    order = data.draw(st.sampled_from([1, -1]))
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(row[::order] for row in rows)

    assert_reads_back(expected, {"c.csv": text.getvalue().encode(encoding)})


@seeded
@given(datasets, st.sampled_from(["lines", "array", "coco", "karpathy"]), encodings, st.booleans())
def test_json(expected, form, encoding, escaped):
    records = [{"file_name": image, "text": texts} for image, texts in expected.items()]
    documents = {
        "lines": records,
        "array": [records],
        "coco": [
            {
                "images": [{"id": n, "file_name": image} for n, image in enumerate(expected)],
                "annotations": [
                    {"image_id": n, "caption": c} for n, texts in enumerate(expected.values()) for c in texts
                ],
            }
        ],
        "karpathy": [
            {"images": [{"filename": i, "sentences": [{"raw": c} for c in t]} for i, t in expected.items()]}
        ],
    }
    text = "\n".join(json.dumps(document, ensure_ascii=escaped) for document in documents[form])

    assert_reads_back(expected, {"c.jsonl" if form == "lines" else "c.json": text.encode(encoding)})


@seeded
@given(datasets, encodings, st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_sidecars(expected, encoding, newline):
    files = {f"{image[:-4]}.txt": newline.join(texts).encode(encoding) for image, texts in expected.items()}

    assert_reads_back(expected, files)
