"""What cameras and programs put where a description belongs."""

import re
from collections.abc import Iterable

CAMERA_DEFAULT = re.compile(  # no caption in any file; "Kodak digital camera" could be a shop's
    r"""
    (?:[A-Z]+\ ){0,2}DIGITAL\ (?:STILL\ )?CAM(?:ERA|CORDER)
    | KODAK\ Digital\ Still\ Camera | SONY\ DSC | SAMSUNG\ (?:CSC|CAMERA\ PICTURES|TECHWIN.*)
    | (?i:<(?:samsung|digimax|kenox|vluu)[^>]*> | casio\ computer\ co.* | exif_jpeg_\w+ | dcim[\\/]\S+)
    | default
    """,
    re.VERBOSE,
)
_IN_METADATA = re.compile(  # in a table, some of these could be labels
    r"""
    \W* | samsung | default | lead\ technologies\ inc.* | created\ (?:with|by)\ (?:the\ )?gimp
    | processed\ with\ (?:vsco(?:cam)?|snapseed|moldiv)(?:\ with\ \w*\ ?preset)?\.?
    | digital\ (?:still\ )?camera | acd\ systems\ digital\ imaging | user\ comments?
    | untitled | (?:my\ beautiful\ )?picture | image | photo | camera | screenshot | x-default | dcim
    | dav | dig | sdr | r?hdr | hdrpl | cof | mde | bt[yr] | ptr | nor | r[pb]t | edf | fbt  # Huawei's modes
    | (?:oplus|oppo)_\d+
    | \S+\.(?:jpe?g|png|tiff?|heic|dng) | _?(?:img|dsc[fn]?|dji|gopr|pict|pxl|p)[_-]?[\d_]+
    | \{".*\} | <\?xml.* | imagej=.* | (?:\w+\ ?[:=]\ ?[\w.-]+\ ?;\ ?){3}.*  # settings
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_placeholder(text: str) -> bool:
    text = " ".join(text.split())[:2000]
    if not text.isascii():  # an emoji is a person's
        return False
    return bool(CAMERA_DEFAULT.fullmatch(text) or _IN_METADATA.fullmatch(text))


def has_words(descriptions: Iterable[str], comments: Iterable[str], camera: tuple[str, str]) -> bool:
    """Whether a person wrote any of them. `camera` is the make and the model, which some cameras repeat."""
    names = [name.lower() for name in (*camera, " ".join(camera))]
    # Phones put all sorts of one-word codes into the comment.
    texts = [*descriptions, *(text for text in comments if " " in text or not text.isascii())]
    return any(text.lower() not in names and not is_placeholder(text) for text in texts)
