"""Subjects are pets, products and places that a model knows by name from a few photos."""

from grouptalk.errors import InvalidOptions

MIN_PHOTOS = 3
MAX_NAME_CHARS = 80
# Subjects are told apart by SigLIP2's vector of a picture. The vlm family has one for its ranker.
_ENCODERS = ("siglip2", "smolvlm-500m", "smolvlm")


def is_name(text: str) -> bool:
    joiners_aside = text.replace("\u200c", "").replace("\u200d", "")  # Persian and emoji need them
    return len(text) <= MAX_NAME_CHARS and joiners_aside.isprintable() and any(map(str.isalnum, text))


def can_recognise(encoder: str | None) -> bool:
    return encoder in _ENCODERS


def check_can_recognise(encoder: str | None) -> None:
    """`encoder` is the base model's, or None when there is no base."""
    if not can_recognise(encoder):
        cause = f"A model on {encoder} cannot tell subjects apart" if encoder else "Names need a base model"
        raise InvalidOptions(f"{cause}. Start from accurate or general.", param="base_model")
