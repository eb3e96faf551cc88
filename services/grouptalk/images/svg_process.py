"""svg_process.py FONT SIDE BYTES SECONDS: turns the SVG on standard input into a PNG on standard output.

It imports nothing of GroupTalk's, so that it starts quickly.
"""

import gzip
import os
import re
import sys
import textwrap
import zlib
from pathlib import Path

import resvg_py
from lxml import etree

LINKS_LEFT_OUT, INVALID, UNSUPPORTED = 10, 11, 12  # exit statuses

_EMBEDDED = re.compile(r"\s*data:[^,#]*,")
_ELEMENT = re.compile(r"#[\w.:-]+")
_FAMILY = "Aileron"  # of the font that is passed in
_ARGUMENT = r"(?:[^(),]|\([^()]*\))*+"
_DEFINITION = re.compile(r"(?<![\w-])(--[\w-]+)\s*:([^;{}]+)")
_VARIABLE = re.compile(rf"var\(\s*(--[\w-]+)\s*(?:,({_ARGUMENT}(?:,{_ARGUMENT})*))?\)")
_LIGHT_DARK = re.compile(rf"light-dark\(({_ARGUMENT}),{_ARGUMENT}\)")
_WIDE_GAMUT = re.compile(r"color\(\s*(?:srgb|display-p3)\s+([\d.]+)\s+([\d.]+)\s+([\d.]+)[^)]*\)")
_SPACED_COLOUR = re.compile(
    r"(rgb|hsl)a?\(\s*([\d.%]+)(?:deg)?\s+([\d.%]+)\s+([\d.%]+)\s*(?:/\s*([\d.]+)(%?)\s*)?\)"
)
_UNKNOWN_COLOUR = re.compile(r"\b((?:ok)?l(?:ab|ch)|hwb|color-mix|color)\(")
_STYLING = ("style", "fill", "stroke", "color", "stop-color", "stroke-width", "opacity", "font-size")
_MAX_NESTING = 4
_MAX_LABEL_CHARS = 300
_LETTER_WIDTH = 7  # pixels


def _remove_links(root: etree._Element) -> bool:
    """resvg reads any file that a picture names. It follows no link of any other element."""
    removed = False
    for picture in root.iter("{*}image", "{*}feImage"):
        for name, target in picture.items():
            is_own = _EMBEDDED.match(target) or (
                picture.tag.endswith("feImage") and _ELEMENT.fullmatch(target)
            )
            if etree.QName(name).localname == "href" and not is_own:
                del picture.attrib[name]
                removed = True
    return removed


def _with_commas(colour: re.Match[str]) -> str:
    kind, first, second, third, alpha, percent = colour.groups()
    return f"{kind}a({first},{second},{third},{float(alpha or 1) / (100 if percent else 1)})"


def _simplify_css(root: etree._Element) -> None:
    """resvg paints black what it cannot parse. A variable's first value counts: dark themes come later."""
    sheets = list(root.iter("{*}style"))
    attributes = [(node, name) for node in root.iter("{*}*") for name in _STYLING if name in node.attrib]
    texts = [sheet.text or "" for sheet in sheets] + [node.get(name) for node, name in attributes]
    variables = dict(reversed(_DEFINITION.findall(";".join(texts))))

    def simplified(css: str) -> str:
        css = _DEFINITION.sub("", css)
        for _ in range(_MAX_NESTING):
            css = _VARIABLE.sub(lambda use: (variables.get(use[1]) or use[2] or "inherit").strip(), css)
            css = _LIGHT_DARK.sub(r"\1", css)
        css = _WIDE_GAMUT.sub(lambda c: f"rgb({','.join(f'{float(v):.0%}' for v in c.groups())})", css)
        css = _SPACED_COLOUR.sub(_with_commas, css)
        if unknown := _UNKNOWN_COLOUR.search(css):
            raise NotImplementedError(f"an SVG with {unknown[1]}() colours")
        return re.sub(r"(?<![^;{])(?:\s*;)+", "", css)  # resvg stops at an empty declaration

    for sheet in sheets:
        sheet.text = simplified(sheet.text or "")
    for node, name in attributes:
        node.set(name, simplified(node.get(name)))


def _rewrite_html_labels(root: etree._Element) -> None:
    """resvg draws no HTML, in which Mermaid writes every label."""
    for group in root.iterfind(".//{*}switch/{*}g[@requiredFeatures]"):
        del group.attrib["requiredFeatures"]  # or draw.io's note that text cannot be shown is drawn
    for box in list(root.iter("{*}foreignObject")):
        if box.getparent().tag.endswith("switch"):
            continue  # plain text follows
        etree.strip_elements(box, "{*}style", "{*}script", with_tail=False)
        for block in box.iter("{*}br", "{*}p", "{*}div"):
            block.tail = f" {block.tail or ''}"
        words = " ".join("".join(box.itertext()).split())
        if not words:
            continue
        place = [box.get(name, "0").removesuffix("px") for name in ("x", "y", "width", "height")]
        if len(words) > _MAX_LABEL_CHARS or not all(re.fullmatch(r"-?[\d.]+", number) for number in place):
            raise NotImplementedError("a web page inside an SVG")
        x, y, width, height = map(float, place)
        lines = textwrap.wrap(words, max(1, int(width / _LETTER_WIDTH)), break_long_words=False)
        del box[:]
        box.tag = box.tag.replace("foreignObject", "g")
        for number, line in enumerate(lines):
            middle = {"x": str(x + width / 2), "y": str(y + height * (number + 0.5) / len(lines))}
            label = etree.SubElement(box, f"{box.tag[:-1]}text", middle)
            label.set("style", "text-anchor:middle;dominant-baseline:central;stroke:none")
            label.text = line


def _draw(data: bytes, font: str, side: int) -> tuple[bytes, bool]:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    # Illustrator writes entities, and an embedded photo is one huge attribute.
    root = etree.fromstring(data, etree.XMLParser(resolve_entities="internal", huge_tree=True))
    has_links = _remove_links(root)
    _simplify_css(root)
    _rewrite_html_labels(root)
    drawn = resvg_py.svg_to_bytes(
        svg_string=etree.tostring(root, encoding="unicode"),
        width=side,
        height=side,
        dpi=96,
        resources_dir=os.devnull,
        font_files=[font],
        font_family=_FAMILY,
        serif_family=_FAMILY,
        sans_serif_family=_FAMILY,
        monospace_family=_FAMILY,
        cursive_family=_FAMILY,
        fantasy_family=_FAMILY,
    )
    return drawn, has_links


def _limit(memory: int, seconds: int) -> None:
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        wanted = {
            resource.RLIMIT_AS: used + memory,
            resource.RLIMIT_CPU: seconds + 1,
            resource.RLIMIT_CORE: 0,
        }
        for kind, most in wanted.items():
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard),) * 2)


def _main() -> int:
    side, memory, seconds = map(int, sys.argv[2:])
    _limit(memory, seconds)
    try:
        drawn, has_links = _draw(sys.stdin.buffer.read(), sys.argv[1], side)
    except (ValueError, SyntaxError, OSError, EOFError, zlib.error) as error:
        sys.stdout.buffer.write(str(error).encode())
        return INVALID
    except NotImplementedError as error:
        sys.stdout.buffer.write(str(error).encode())
        return UNSUPPORTED
    sys.stdout.buffer.write(drawn)
    return LINKS_LEFT_OUT if has_links else 0


if __name__ == "__main__":
    sys.exit(_main())
