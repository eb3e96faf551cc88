"""A page as its site's generator might hand it on: Liquid, Jinja, Go's templates, Handlebars, ERB and PHP."""

import re
import uuid

TEMPLATE = f"template{uuid.uuid4().hex}"  # a word that stands for whatever a template writes

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n.*?^(?:\1|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
# How Jekyll and Hugo name a file from the site's root.
_ROOT = re.compile(r"(?:\{\{-?\s*(?:site\.(?:base)?url|\.?[Ss]ite\.BaseURL)\s*-?\}\})+/?")
_FROM_ROOT = re.compile(
    r"""\{\{-?\s*(["'])/?([^"'\n]*)\1\s*\|\s*(?:relative_url|absolute_url|relURL|absURL)\s*-?\}\}"""
)
_COMMENT_OR_CODE = re.compile(
    r"\{(?:%-?|\{[<%])\s*(comment|highlight)\b.*?\{(?:%-?\s*end|\{[<%]\s*/\s*)\1[^}]*\}\}?", re.DOTALL
)
_DELIMITERS = {"{{!--": "--}}", "{{/*": "*/}}", "{#": "#}", "<?": "?>", "<%": "%>"}
# Half of a tag may stand in prose or in code. So a tag holds no other of its kind and none of Markdown's
# code, and an expression holds no blank line.
_TAG = re.compile(
    "|".join(
        f"{re.escape(opener)}(?:(?!{re.escape(opener)}|{end})[^`])*?{re.escape(closer)}"
        for delimiters, end in ((_DELIMITERS, "~~~"), ({"{{": "}}", "{%": "%}"}, r"~~~|\n\n"))
        for opener, closer in delimiters.items()
    )
)
_FENCE = re.compile(r"^[ \t>]*(?:```|~~~).*$", re.MULTILINE)


def without_templates(text: str) -> str:
    """The lines of `text` end in line feeds."""
    text = _FRONT_MATTER.sub("", text)
    text = _FROM_ROOT.sub(r"/\2", _ROOT.sub("/", text))
    return _TAG.sub(TEMPLATE, _COMMENT_OR_CODE.sub(_only_fences, text))


def _only_fences(block: re.Match[str]) -> str:
    """They stay, as the block's two ends may be examples in Markdown's code."""
    return TEMPLATE + "".join(f"\n{fence}\n" for fence in _FENCE.findall(block[0]))
