import json
import shutil

import pytest

from grouptalk.bundles import Bundle, shipped_path
from grouptalk.bundles.bundle import read_manifest
from grouptalk.errors import InvalidBundle


def opened_with(folder, **changes):
    fields = json.loads((shipped_path("fast") / "manifest.json").read_bytes())
    fields.pop("family", None)
    (folder / "manifest.json").write_text(json.dumps(fields | changes))
    return read_manifest(folder)[0]


def test_format_1_means_lstm(tmp_path):
    old = opened_with(tmp_path, format_version=1)
    new = opened_with(tmp_path, format_version=2, family="lstm")
    assert old == new.model_copy(update={"format_version": 1})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "format version 3.*Upgrade"),
        ({"format_version": 2, "family": "os"}, "family is 'os'.*Upgrade"),
        ({"format_version": 2, "family": ["lstm"]}, "not a GroupTalk manifest"),
        ({"format_version": 2}, "not a GroupTalk manifest"),
        ({"format_version": 1, "search": {"beam_size": 0}}, "wrong at search.beam_size"),
    ],
)
def test_a_manifest_that_this_release_cannot_use_is_refused_with_the_reason(tmp_path, changes, message):
    with pytest.raises(InvalidBundle, match=message):
        opened_with(tmp_path, **changes)


@pytest.mark.parametrize(
    ("field", "value"), [("source", "timm/resnet50.a1_in1k@main"), ("preprocessing", "BGR, cropped")]
)
def test_a_bundle_made_for_another_form_of_its_encoder_is_refused(tmp_path, field, value):
    folder = shutil.copytree(shipped_path("fast"), tmp_path / "other")
    opened_with(folder, encoder=Bundle.open(folder).manifest.encoder.model_dump() | {field: value})
    with pytest.raises(InvalidBundle, match=f"{field} '{value}'"):
        Bundle.open(folder)
