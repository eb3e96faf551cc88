import re
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import grouptalk_api.app  # noqa: F401  (imports every group of settings)
from grouptalk.settings import EnvironmentSettings
from grouptalk_api.settings import GatewaySettings

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "settings.md").read_text()
VARIABLE = re.compile(r"GROUPTALK_[A-Z_]*[A-Z]\b")


def groups_below(base: type) -> list[type]:
    return [group for child in base.__subclasses__() for group in (child, *groups_below(child))]


FIELDS = {
    f"GROUPTALK_{name.upper()}": field
    for group in groups_below(EnvironmentSettings)
    for name, field in group.model_fields.items()
}


def test_the_page_lists_exactly_the_variables_that_the_product_reads():
    sources = [
        file
        for folder in ("services", "models", "workers", "api", "cli")
        for file in (ROOT / folder).rglob("*.py")
    ]
    named = {
        name
        for file in (*sources, *ROOT.glob("docker-compose*.yml"))
        for name in VARIABLE.findall(file.read_text())
    }
    assert set(VARIABLE.findall(PAGE)) == named | set(FIELDS)


def test_the_page_gives_the_real_defaults():
    stated = dict(re.findall(r"^\| `(GROUPTALK_\w+)` \| `(.*?)` \|", PAGE, re.MULTILINE))
    for name, field in FIELDS.items():
        if field.default_factory is None and field.default:
            assert TypeAdapter(field.annotation).validate_python(stated[name]) == field.default, name


@pytest.mark.parametrize("value", ["one,two", " one , two,", '["one", "two"]'])
def test_a_list_may_be_comma_separated_or_json(monkeypatch, value):
    monkeypatch.setenv("GROUPTALK_API_KEYS", value)
    settings = GatewaySettings()
    assert [key.get_secret_value() for key in settings.api_keys] == ["one", "two"]
    assert "two" not in repr(settings)


def test_a_list_of_no_keys_does_not_leave_the_server_open(monkeypatch):
    monkeypatch.setenv("GROUPTALK_API_KEYS", ",")
    with pytest.raises(ValueError, match="holds nothing"):
        GatewaySettings()
