"""The manual's examples print what it shows, and its links lead somewhere."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.retraining import sidecar_files, zipped
from tests.support.server import running_server

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("models/**/*.md")])
MARKDOWN = MarkdownIt().enable("table")
SERVER = "http://localhost:8000"


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens_of(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    return [token for token in tokens_of(page) if token.type == "fence"]


def assert_reads_as(printed, shown):
    """Word for word, but for a fraction's last digit, which a CPU may round the other way."""
    printed, shown = (
        [float(word) if re.fullmatch(r"\d\.\d+", word) else word for word in text.split()]
        for text in (printed, shown)
    )
    assert printed == pytest.approx(shown, abs=0.015)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(block.info == "python" for block in blocks_of(page))], ids=name_of
)
def test_python_examples_print_the_text_block_below_them(page, tmp_path):
    blocks, script, shown = blocks_of(page), "", ""
    for block, below in zip(blocks, [*blocks[1:], None], strict=True):
        if block.info == "python":
            assert below and below.info == "text", f"The example on line {block.map[0] + 1} shows no output."
            script, shown = script + block.content, shown + below.content
    for folder in ("docs", "models"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    (tmp_path / "birds.zip").write_bytes(zipped(sidecar_files()))

    with ExitStack() as stack:
        if SERVER in script:
            script = script.replace(SERVER, stack.enter_context(running_server()).url)
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)

    assert_reads_as(printed, shown)


def anchors_of(page):
    """As GitHub makes them from headings."""
    tokens = tokens_of(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_anchors_resolve(page):
    html = MARKDOWN.render(page.read_text(encoding="utf-8"))
    links = [link for link in re.findall(r'(?:href|src)="(.*?)"', html) if "://" not in link]
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_gives_the_figures_that_the_page_shows_for_shipped_models():
    compared = json.loads((ROOT / "models/pretrained/comparison.json").read_bytes())
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    truths = [model["truth"] for model in compared.values() if model["truth"]]
    shown = {f"{truth[share]:.0%}" for truth in truths for share in ("usable", "false")}
    assert shown - set(re.findall(r"\d+%", readme)) == set()
    assert len({truth["pictures"] for truth in truths}) == 1
