import os
import random
import re
import subprocess
from base64 import b64encode
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image

from grouptalk import Captioner
from grouptalk_cli.alt_text.markup import find_gaps
from grouptalk_cli.alt_text.pages import Page
from grouptalk_cli.captioning.engines import LocalEngine
from tests.support.albums import save_photo

PICTURES = ("img/cat.jpg", "img/café & cup.png", "static/rocket.webp", "img/drawing.svg")
ADDRESSES = (  # of each picture, from a page in `posts/`
    ("../img/cat.jpg", "/img/cat.jpg?v=2&amp;w=1#top", "./../posts/../img/c%61t.jpg", "/img/link.jpg"),
    ("/img/caf%C3%A9%20&amp;%20cup.png", "../img/caf&eacute;%20%26%20cup.png", "/img/café%20%26%20cup.png"),
    ("/rocket.webp", "../static/rocket.webp"),
    ("/img/drawing.svg",),
)
# SRC is an address, and NUMBER a new number. Alt text belongs at ATTRIBUTE or TEXT, and nowhere else.
HTML = (
    "<imgATTRIBUTE src=SRC>",
    "<p>Fish &amp; chips&nbsp;&copy &#233; é <IMGATTRIBUTE\n  WIDTH=3 SRC='SRC' data-alt=x /></p>",
    '<a href=x/><imgATTRIBUTE title="a > b, alt=c <img src=SRC>" src="SRC"/></a>',
    '<imgATTRIBUTE srcset="gone.jpg 1x,SRC 2x">',
    '<picture><source srcset="SRC 9w, gone.jpg 1w"><imgATTRIBUTE src=gone.jpg></picture>',
    '<imgATTRIBUTE src="data:," data-src="SRC"><noscript><imgATTRIBUTE src=SRC></noscript>',
    '<div>{% if a > b %}<imgATTRIBUTE class="{{ "x" }}" src="SRC">{% endif %}</div>',
    '<div><img src=SRC alt=""><img alt src=SRC><img src="SRC" ALT=Mine><img :alt="name" src=SRC></div>',
    "<div><img src=SRC role=presentation><img src=SRC aria-hidden=true><img src=SRC aria-label=Mine></div>",
    "<!-- <img src=SRC>\n\n![](SRC) -->",
    "<script>document.write('<img src=SRC>')</script>",
    "<textarea><img src=SRC></textarea>",
    "<pre><img src=SRC> &lt;img src=SRC&gt;</pre>",
    "{% comment %}\n\n<img src=SRC>\n\n{% endcomment %}{# <img src=SRC> #}<?php echo '<img src=SRC>' ?>",
)
MARKDOWN = (
    "![TEXT](SRC)",
    '# A &amp; é ![TEXT](<SRC> "Title") #',
    "[![TEXT](SRC)](https://example.com) and <imgATTRIBUTE src=SRC>",
    "![TEXT][Ref NUMBER] ![ref NUMBER] ![ref NUMBER][] ![][undefined]\n\n[ref NUMBER]: SRC 'Title'",
    "> 1. a\n>\t![TEXT](SRC) `![](SRC)` ![TEXT](SRC)",
    "| a \\| b | c |\n|---|---|\n| ![TEXT](SRC) | `<img src=SRC>` <imgATTRIBUTE src=SRC> |",
    '![Mine](SRC) \\![](SRC) <!-- ![](SRC) --> <code>![](SRC)</code> ![](SRC){alt="Mine"}',
    "```php\n<?php {{\n![](SRC)\n```\n\n![TEXT](SRC)\n\n~~~\n<img src=SRC> }} ?>\n~~~",
    "Use {{ to open.\n\n![TEXT](SRC)\n\nUse }} to close.",
    "Code:\n\n    ![](SRC)\n    <img src=SRC>",
    "{% highlight md %}\n![](SRC)\n{% endhighlight %}",
)
DRAWING = """<svg xmlns="http://www.w3.org/2000/svg" width="320" height="213" viewBox="0 0 320 213">
<image width="320" height="213" href="data:image/jpeg;base64,{}"/></svg>"""


@pytest.fixture
def site(tmp_path):
    site = tmp_path / "site"
    for number, name in enumerate(PICTURES[:3]):
        save_photo(site / name, number)
    (site / PICTURES[3]).write_text(DRAWING.format(b64encode((site / PICTURES[0]).read_bytes()).decode()))
    (site / "img/link.jpg").symlink_to("cat.jpg")
    (site / "posts").mkdir()
    return site


@pytest.fixture
def captioned(monkeypatch):
    """The files that the model is given."""
    seen, caption = [], LocalEngine.caption

    def noted(self, photos, **more):
        seen.extend(photos)
        return caption(self, photos, **more)

    monkeypatch.setattr(LocalEngine, "caption", noted)
    return seen


def generated_page(chance, captions, encodings):
    """Its suffix, and its bytes before and after."""
    suffix, encoding = chance.choice([".html", ".md"]), chance.choice(encodings)
    before = after = chance.choice(["", "---\nx: ![](/img/cat.jpg) <img src=/img/cat.jpg>\n---\n"])
    if encoding == "cp1252":
        before = after = before + "<meta charset=windows-1252>\n\n"
    for number in range(chance.randint(1, 8)):
        picture = chance.randrange(len(PICTURES))
        piece = chance.choice(HTML + MARKDOWN * 2 * (suffix == ".md")) + "\n\n"
        # Markdown takes no `=` in an attribute without quotes.
        addresses = [each for each in ADDRESSES[picture] if "=" not in each or "=SRC" not in piece]
        piece = piece.replace("NUMBER", str(number))
        piece = re.sub(r"SRC(?!=)", chance.choice(addresses), piece)
        before += piece.replace("ATTRIBUTE", "").replace("TEXT", "")
        after += piece.replace("ATTRIBUTE", f' alt="{captions[picture]}"').replace("TEXT", captions[picture])
    mark = "\ufeff" * (encoding.startswith("utf-16") or (encoding == "utf-8" and chance.random() < 0.3))
    newline, end = chance.choice(["\n", "\r\n", "\r"]), chance.choice([None, -2])
    return suffix, *((mark + text[:end].replace("\n", newline)).encode(encoding) for text in (before, after))


def generate_site(site, seed, encodings):
    """Writes the pages, and gives the bytes that every file should end with."""
    model, chance = Captioner.load("fast"), random.Random(seed)
    captions = [model.caption(site / name).captions[0].text for name in PICTURES]
    expected = contents(site)
    for number in range(150):
        suffix, before, after = generated_page(chance, captions, encodings)
        (page := site / f"posts/page {number}{suffix}").write_bytes(before)
        expected[page] = after
    return expected


def contents(site):
    return {path: path.read_bytes() for path in site.rglob("*") if path.is_file()}


def test_a_generated_site_changes_only_in_alt_text_and_only_once(grouptalk, site, captioned):
    expected = generate_site(site, 1, ["utf-8", "utf-8", "cp1252", "utf-16-le", "utf-16-be"])
    first = grouptalk("alt", "site", "--write", "--min-confidence", 0)
    assert (first.status, first.out, "site/" in first.err) == (0, "", False), first.err
    assert contents(site) == expected

    times = [path.stat().st_mtime_ns for path in expected]
    second = grouptalk("alt", "site", "--write", "--min-confidence", 0)
    assert (second.status, second.err) == (0, "No picture lacks alt text.\n")
    assert [path.stat().st_mtime_ns for path in expected] == times
    assert sorted(captioned) == sorted(site / name for name in PICTURES)


def test_the_diff_is_what_write_applies_without_captioning_again(grouptalk, site, captioned):
    expected = generate_site(site, 2, ["utf-8"])
    before = contents(site)
    diff = grouptalk("alt", "site", "--min-confidence", 0).out
    assert contents(site) == before
    grouptalk("alt", "site", "--write", "--min-confidence", 0)
    assert (contents(site), len(captioned)) == (expected, len(PICTURES))
    subprocess.run(["git", "apply", "--reverse"], input=diff.encode(), cwd=site, check=True)
    assert contents(site) == before


class AltTexts(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found += [value for name, value in attributes if name == "alt"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(words=st.lists(st.text("aé猫\"'<>&;#!()[]{}%*_`|\\~$^", min_size=1), min_size=1, max_size=3))
def test_any_caption_is_read_back_as_it_was(tmp_path_factory, words):
    path, caption = tmp_path_factory.getbasetemp() / "escaped.md", " ".join(words)
    path.write_text("|a|b|\n|-|-|\n|` [![ ](a.png)](b) <img src=a.png>|![](a.png)|\n")
    page = Page(path)
    page.write(dict.fromkeys(page.gaps, "\n".join(words)))
    text = path.read_text()
    assert AltTexts(MarkdownIt().enable("table").render(text)).found == [caption] * 3
    assert "{" not in text


@pytest.mark.parametrize(
    ("before", "written"),
    [
        (b"<img src=a.png>", b"Caf&#233;"),
        (b"<meta charset=utf-8><img src=a.png>", "Café".encode()),
        ("<meta charset=shift_jis>表<img src=a.png>".encode("shift_jis"), b"Caf&#233;"),
        ("<p>Привет, как дела?<img src=a.png>".encode("cp1251"), b"Caf&#233;"),
        (b"\xef\xbb\xbf\0 stray \xff<img src=a.png>", "Café".encode()),
    ],
)
def test_letters_are_written_so_that_the_pages_encoding_holds_them(tmp_path, before, written):
    (path := tmp_path / "a.html").write_bytes(before)
    page = Page(path)
    page.write(dict.fromkeys(page.gaps, "Café"))
    assert path.read_bytes() == before.replace(b"<img", b'<img alt="%s"' % written)


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("![]({{ site.url }}{{ site.baseurl }}/a.png)", "/a.png"),
        ("""<img src="{{ "a.png" | relative_url }}">""", "/a.png"),
        ("![](<img/a.png>)", "img/a.png"),
        ("<font>" * 3000 + "</html><img src=a.png>", "a.png"),
    ],
    ids=["Jekyll's root", "a filter", "like a tag", "never closed"],
)
def test_the_address_is_the_one_that_a_visitor_gets(text, address):
    assert [gap.addresses for gap in find_gaps(text, is_markdown=True)] == [(address,)]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_front_matter_and_line_numbers_hold_with_any_line_end(tmp_path, newline):
    (path := tmp_path / "a.md").write_text("---\nx: ![](a.png)\n---\n\n![](b.png)\n", newline=newline)
    page = Page(path)
    assert [(gap.addresses, page.line_of(gap)) for gap in page.gaps] == [(("b.png",), 5)]


def test_what_gets_no_alt_text_is_listed_by_its_line(grouptalk, site, tmp_path, captioned):
    reasons = {
        "src=gone.jpg": "gone.jpg was not found",
        "src=a%00.jpg": "was not found",
        "src=../private.jpg": "leads out of the site's folder",
        "src=/img/%2e%2e/%2e%2e/private.jpg": "leads out of the site's folder",
        "src=out/private.jpg": "leads out of the site's folder",
        "src=//example.invalid/img/cat.jpg": "nothing is fetched",
        "src=data:image/png;base64,AAAA": "part of the page",
        'src="{{ photo }}"': "A template writes this picture's address",
        "src=img/cat.jpg {{ attributes }}": "A template writes this picture's attributes",
        "src=notes.txt": "no picture",
        "src=pipe.jpg": "was not found",
        "src=empty.jpg": "empty.jpg: ",
        "src=spacer.gif": "spacer.gif: ",
        "src=img/cat.jpg": "below --min-confidence 0.7): A",
    }
    (site / "index.html").write_text("\n".join(f"<img {attributes}>" for attributes in reasons))
    save_photo(tmp_path / "private.jpg")
    (site / "out").symlink_to(tmp_path)
    (site / "notes.txt").write_text("Not for a server.")
    (site / "empty.jpg").touch()
    os.mkfifo(site / "pipe.jpg")
    Image.new("P", (1, 1)).save(site / "spacer.gif")
    before = contents(site)
    outcome = grouptalk("alt", "site", "--write")
    assert (outcome.status, contents(site)) == (1, before)
    listed = [line for line in outcome.err.splitlines() if line.startswith("site/")]
    for number, (line, reason) in enumerate(zip(listed, reasons.values(), strict=True), 1):
        assert line.startswith(f"site/index.html:{number}: ")
        assert reason in line
    assert {path.name for path in captioned} == {"empty.jpg", "spacer.gif", "cat.jpg"}


def test_only_the_sites_own_pages_are_written(grouptalk, site, tmp_path):
    pages = [tmp_path / "outside.html", *(site / name / "a.html" for name in ("node_modules", ".git", "own"))]
    for page in pages:
        page.parent.mkdir(exist_ok=True)
        page.write_text("<base href=/img/><img src=cat.jpg>")
    (site / "linked.html").symlink_to(pages[0])
    (site / "index.html").symlink_to(pages[-1])
    outcome = grouptalk("alt", "site", "--write", "--min-confidence", 0)
    assert ["alt=" in page.read_text() for page in pages] == [False, False, False, True]
    assert (site / "index.html").is_symlink()
    assert "site/linked.html, site/node_modules" in outcome.err


def test_an_edit_made_while_the_model_works_is_kept(grouptalk, site, monkeypatch):
    (page := site / "a.md").write_text("![](img/cat.jpg)")
    caption = LocalEngine.caption

    def meanwhile(*arguments, **more):
        page.write_text("![Mine](img/cat.jpg) ![](static/rocket.webp)")
        return caption(*arguments, **more)

    monkeypatch.setattr(LocalEngine, "caption", meanwhile)
    outcome = grouptalk("alt", "site", "--write", "--min-confidence", 0)
    assert page.read_text() == "![Mine](img/cat.jpg) ![](static/rocket.webp)"
    assert "rocket.webp was added during this run" in outcome.err
