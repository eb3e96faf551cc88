"""Text that stands where a caption would, and is none. Each rule is narrow, so that true captions pass."""

import re

from grouptalk.datasets.files import has_image_suffix, is_url
from grouptalk.datasets.placeholders import CAMERA_DEFAULT

_NUMBER = re.compile(r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:e-?\d+)?", re.IGNORECASE)
_BETWEEN_NUMBERS = re.compile(r"[\s,;:|()\[\]]+")
_THOUSANDS = re.compile(r"(?<!\S)(\d\d?),(\d{3})(?!\S)")
_MIN_COORDINATES = 4
_BOX_TOKENS = re.compile(r"(?:<loc_?\d+>){4}|<\|?box(?:_start\|)?>")  # PaliGemma, Florence, Qwen
_JSON = re.compile(
    r"""```json|\{\s*(["']).{0,200}?\1\s*:|\[\s*[{\[]\s*["'\d]|\[\s*"[^"]*"\s*[,\]]|[\[{]\s*(?:\{\s*)?$"""
)
_MARKUP = re.compile(r"<\?xml|<!doctype|<html|<annotation|<svg", re.IGNORECASE)
_TRANSCRIPT = re.compile(r"(?:q|question|user|human) ?: .*(?:\?|<image>)", re.IGNORECASE)
# What Stable Diffusion's front ends write after the prompt, and Midjourney's switches.
_SETTINGS = re.compile(
    r"\bnegative[ _]prompt ?[:=]|\bsteps: \d+, (?:sampler|cfg|seed)\b"
    r"|^(?:steps|seed|cfg|(?:cfg|guidance)[ _]scale|clip[ _]skip|denoising strength) ?[:=] ?-?[\d.]+(?:,|$)"
    r"|^(?:sampler|scheduler) ?[:=] ?(?:euler|dpm|ddim|unipc|karras|k_)|^model hash ?[:=]"
    r"| --(?:ar|v|niji|stylize|seed|chaos) \d",
    re.IGNORECASE,
)
_PICTURE = r"(?:image|picture|photo(?:graph)?|scene|snapshot)"
_REQUEST = re.compile(
    r"<image>$|(?:<image> ?)?(?:please |briefly |(?:can|could) you )*"
    rf"(?:(?:describe|caption|summari[sz]e) "
    rf"(?:it\W*$|this\W*$|.{{0,30}}\b(?:this|the|that) (?:\w+ )?{_PICTURE}\b)"
    r"|(?:write|generate|provide|give|create) (?:me )?an? (?:[\w-]+,? ){0,3}(?:caption|description)\b"
    rf"|what(?: is|'s| do you see) (?:\w+ )?in (?:this|the) {_PICTURE}\W*$)",
    re.IGNORECASE,
)
_WANTS_DESCRIPTION = re.compile(
    rf"descri|caption|summar|alt.text|elaborate on|going on|happening"
    rf"|(?:this|the) {_PICTURE} (?:about|of|show|depict)"
    r"|\bwhat(?: is|'s|’s| are| do you see| can you see| can be seen)"
    rf"(?: this| that| shown| depicted| pictured| here| the key elements)?"
    rf"(?: (?:in|on) (?:this|the) {_PICTURE})?\W*$",
    re.IGNORECASE,
)
_SETS_A_TASK = re.compile(
    r"[?？]|^(?:please )?(?:answer|classify|count|detect|extract|locate|ocr|read|segment|solve|transcribe)\b",
    re.IGNORECASE,
)


def other_content(text: str) -> str | None:
    """What `text` is, in words for a message, if it is no caption."""
    if _are_coordinates(text) or _BOX_TOKENS.search(text):
        return "box coordinates or other numbers"
    if _REQUEST.match(text):
        return "a request to describe the picture"
    if CAMERA_DEFAULT.fullmatch(text):
        return "a camera's placeholder"
    if " " not in text and (is_url(text) or has_image_suffix(text)):
        return "a file name or an address"
    return None if without_settings(text) else "an image generator's settings"


def document_kind(start: str) -> str | None:
    """What a text is that begins with `start`, if none of its lines can be a caption."""
    kinds = ((_JSON, "JSON"), (_MARKUP, "XML or HTML"), (_TRANSCRIPT, "questions and answers"))
    return next((kind for pattern, kind in kinds if pattern.match(start)), None)


def without_settings(text: str) -> str:
    """The prompt that comes before an image generator's settings."""
    settings = _SETTINGS.search(text)
    return text[: settings.start()].rstrip(" ,") if settings else text


def is_question(text: str) -> bool:
    return text.removesuffix("<image>").rstrip().endswith(("?", "？")) or bool(_REQUEST.match(text))


def asks_for_something_else(prompt: str) -> bool:
    """The answer to "How many dogs are there?" is no caption, unlike that to "What is in this photo?"."""
    prompt = prompt[:1000].replace("<image>", "").strip()
    return bool(_SETS_A_TASK.search(prompt)) and not _WANTS_DESCRIPTION.search(prompt)


def _are_coordinates(text: str) -> bool:
    """Numbers with at most a class name, as YOLO, KITTI, DOTA and Open Images write them."""
    if sum(map(str.isdigit, text)) < _MIN_COORDINATES:
        return False
    parts = [part for part in _BETWEEN_NUMBERS.split(_THOUSANDS.sub(r"\1\2", text)) if part]
    numbers = [part for part in parts if _NUMBER.fullmatch(part)]
    words = len(parts) - len(numbers)
    if len(numbers) < _MIN_COORDINATES:
        return False
    if not words or sum("." in number for number in numbers) >= _MIN_COORDINATES:
        return words <= 3 and (not words or ", " not in text or "[" in text)
    # Whole numbers also stand in captions: "Runners 12, 45, 78, 90", "Dice 1 2 3 4".
    is_large = max(map(len, numbers)) > 2
    return bool(re.match(r"(?:\d+,){8}", text)) or (words == 1 and is_large and ", " not in text)
