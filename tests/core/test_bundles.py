import json

import pytest

from grouptalk.bundles import Bundle, shipped_path
from grouptalk.errors import InvalidBundle


def opened_with(folder, **changes):
    fields = json.loads((shipped_path("fast") / "manifest.json").read_bytes())
    fields.pop("family", None)
    (folder / "manifest.json").write_text(json.dumps(fields | changes))
    return Bundle.open(folder).manifest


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
