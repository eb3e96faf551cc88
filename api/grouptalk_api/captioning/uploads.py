"""The images and options of a request, whichever way they were sent: as a form, as JSON or as the body."""

import binascii
import re
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import unquote

from python_multipart.multipart import File, parse_options_header

from grouptalk.errors import InvalidInput, InvalidOptions, UnreadableImage
from grouptalk.options import MAX_EXCLUDED_WORDS, Options, validate
from grouptalk_api.bodies import JSON_START, joined, parse_json_object
from grouptalk_api.captioning.queue import Ticket
from grouptalk_api.forms import broken_form, content_of, form_parts, form_text

_MAX_OPTION_FIELDS = 2 * MAX_EXCLUDED_WORDS  # `exclude` may come a word at a time
_REPEATABLE = ("exclude", "texts")
_URL_ENCODED_FORM = re.compile(rb"\w{1,30}=")
_URL = re.compile(r"\s{0,100}[a-z][a-z0-9+.-]{0,20}://", re.IGNORECASE)
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


@dataclass(frozen=True)
class SentImage:
    content: bytes | str  # the file, or the file as base64 or a data URL
    name: str | None = None

    def __call__(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else _from_base64(self.content)


def _from_base64(text: str) -> bytes:
    if _URL.match(text):
        raise InvalidOptions(
            "GroupTalk never fetches a URL. Send the image itself, as a file, as base64 or as a data URL.",
            code="url_not_fetched",
            param="image",
        )
    if text[:100].lstrip().lower().startswith("data:"):
        text = text.partition(",")[2]
        for escape in ("%2B", "%2F", "%3D", "%0A", "%0D") if "%" in text else ():
            text = text.replace(escape, unquote(escape))
    try:
        digits = text.encode("ascii").translate(_FROM_URL_SAFE, delete=b" \t\r\n").rstrip(b"=")
        return binascii.a2b_base64(digits + b"=" * (-len(digits) % 4), strict_mode=True)
    except ValueError as error:
        raise UnreadableImage(
            "The image is text, and neither base64 nor a data URL. To send a file with curl, put @ before "
            "its name: -F image=@photo.jpg.",
            param="image",
        ) from error


class Upload:
    """Collects a request's images, from the fields named, and its other values."""

    def __init__(self, ticket: Ticket, *image_fields: str, batch: bool = False) -> None:
        self.images: list[SentImage] = []
        self.values: list[tuple[str, Any]] = list(ticket.request.query_params.multi_items())
        self._ticket = ticket
        self._limits = ticket.queue.limits
        self._image_fields = image_fields
        self._batch = batch

    async def read(self) -> Self:
        chunks = self._ticket.body(batch=self._batch)
        media_type, parameters = parse_options_header(self._ticket.request.headers.get("content-type"))
        if boundary := parameters.get(b"boundary"):
            await self._read_form(chunks, boundary)
        else:
            self._read_whole(await joined(chunks), media_type.lower())
        if not self.images:
            field, others = self._image_fields[0], ", ".join(repr(name) for name, _ in self.values[:10])
            raise InvalidOptions(
                f"The request holds no image. Send it in the field {field!r}; it had {others or 'none'}.",
                code="missing_image",
                param=field,
            )
        return self

    def options(self, model: type[Options], *, ignore_unknown: bool = False) -> Options:
        """A blank field or a null leaves an option unset."""
        known = model.model_fields
        values = [
            (name, form_text(value) if name in known and isinstance(value, bytes) else value)
            for name, value in self.values
            if (not _is_blank(name, value) if name in known else not ignore_unknown)
        ]
        size = sum(len(name) + _size(value) for name, value in values)
        self._limits.check("max_fields_bytes", size, "The fields beside the image are too long", "Send less")
        return validate(_merge(values), model)

    async def _read_form(self, chunks: AsyncGenerator[bytes], boundary: bytes) -> None:
        # Generous, so that a request a little past a limit is told which one.
        max_parts = self._limits.max_batch_images + self._limits.max_rank_texts + _MAX_OPTION_FIELDS
        never_on_disk: dict[str, object] = {"MAX_MEMORY_FILE_SIZE": None}
        async for name, part in form_parts(chunks, boundary, max_parts, never_on_disk):
            content = content_of(part)
            if name not in self._image_fields:
                self.values.append((name, content))  # not text yet: it may be an image in the wrong field
            elif isinstance(part, File):
                self._add(SentImage(content, (part.file_name or b"").decode(errors="replace")))
            else:
                self._add(SentImage(content.decode() if content and content.isascii() else content))

    def _read_whole(self, body: bytes, media_type: bytes) -> None:
        """The bytes decide: curl labels whatever it is given as a URL-encoded form."""
        if JSON_START.match(body) or (media_type.endswith(b"json") and body.startswith((b'"', b"'"))):
            self._read_json(parse_json_object(body, self._limits))
        elif media_type.startswith(b"multipart/") and body.startswith(b"--"):
            raise broken_form("has no boundary in its Content-Type")
        elif media_type.endswith(b"urlencoded") and _URL_ENCODED_FORM.match(body):
            raise InvalidInput(
                "A URL-encoded form cannot carry an image. Send a multipart form (curl -F), JSON, or the "
                "file as the body.",
                code="invalid_body",
            )
        else:
            self._add(SentImage(body.decode() if body.startswith(b"data:") and body.isascii() else body))

    def _read_json(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            if name not in self._image_fields:
                self.values.append((name, value))
                continue
            for item in value if isinstance(value, list) else [value]:
                if not isinstance(item, str):
                    raise InvalidOptions(f"{name}: Send an image as base64 or as a data URL.", param=name)
                self._add(SentImage(item))

    def _add(self, image: SentImage) -> None:
        if self.images and not self._batch:
            raise InvalidOptions("This route takes one image. Send several to /caption/batch.", param="image")
        self.images.append(image)
        self._limits.check(
            "max_batch_images", len(self.images), "The batch has too many images", "Send it in parts"
        )


def _size(value: Any) -> int:
    return (
        sum(map(_size, value))
        if isinstance(value, list)
        else len(value if isinstance(value, bytes) else str(value).encode())
    )


def _is_blank(name: str, value: Any) -> bool:
    return value is None or (value in ("", b"") and name != "texts")


def _merge(values: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for name, value in values:
        if name in _REPEATABLE:
            merged.setdefault(name, []).extend(value if isinstance(value, list) else [value])
        elif str(merged.setdefault(name, value)).lower() != str(value).lower():
            raise InvalidOptions(f"{name} is given twice, with different values. Give it once.", param=name)
    return merged
