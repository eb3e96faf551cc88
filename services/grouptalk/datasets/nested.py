"""Makes flat records of nested ones: chats, Label Studio's tasks, and objects within objects."""

import re
from typing import Any, NamedTuple

from grouptalk.datasets.columns import is_caption_name, is_image_name
from grouptalk.datasets.not_captions import asks_for_something_else
from grouptalk.datasets.rows import CaptionFile, only_an_answer

TEXT_KEYS = ("raw", "caption", "text")
_ANSWERING = ("assistant", "gpt", "model", "bot")
_IMAGE_TAG = re.compile(r"(?:Picture \d+: ?)?<img>([^<]*)</img>")  # Qwen-VL
_UPLOAD_PREFIX = re.compile(r"^(?:.*/)?[0-9a-f]{8}-")  # Label Studio puts it before an uploaded file's name


class Flat(NamedTuple):
    record: dict[str, Any]
    fault: str = ""  # why its caption is none


def flatten(record: dict[str, Any], file: CaptionFile) -> Flat:
    if not any(isinstance(value, dict | list) for value in record.values()):
        return Flat(record)
    if chat_keys := [key for key, value in record.items() if is_chat(value)]:
        return _from_chat(record, chat_keys, file)
    if isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list):
        return Flat(_from_label_studio(record, file))
    return Flat(_with_dotted_keys(record, file))


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_turns, value))


def _turns(message: Any) -> list[tuple[str, Any]]:
    """Who speaks and what they say, in the forms of OpenAI, LLaVA, Gemini and The Cauldron."""
    match message:
        case (
            {"role": str(role), "content": content}
            | {"from": str(role), "value": content}
            | {"role": str(role), "value": content}
            | {"role": str(role), "parts": content}
        ):
            return [(role.lower(), content)]
        case {"user": question, "assistant": answer}:
            return [("user", question), ("assistant", answer)]
    return []


def _text_and_images(content: Any) -> tuple[str, list[str]]:
    texts, images = [], []
    for part in content if isinstance(content, list) else [content]:
        match part:
            case str(text) | {"text": str(text)} if text:
                texts.append(_IMAGE_TAG.sub("", text))
                images += _IMAGE_TAG.findall(text)
            case (
                {"image": str(image)}
                | {"image_url": str(image) | {"url": str(image)}}
                | {"path": str(image)}
                | {"url": str(image)}
                | {"fileData": {"fileUri": str(image)}}
            ):
                images.append(image)
    return " ".join(texts).strip(), images


def _from_chat(record: dict[str, Any], chat_keys: list[str], file: CaptionFile) -> Flat:
    """The caption is the first answer that describes; later ones go on from what was said."""
    rest = {key: value for key, value in record.items() if key not in chat_keys}
    exchanges, images, prompt = [], [], ""
    for role, content in (turn for key in chat_keys for message in record[key] for turn in _turns(message)):
        text, shown = _text_and_images(content)
        images += shown
        if role in _ANSWERING:
            exchanges.append((prompt, text))
        elif role != "system" and text:
            prompt = text
    if images:
        rest = {key: value for key, value in rest.items() if not is_image_name(key)} | {"image": images}
    is_chosen = (file.caption_column or "").lower() in map(str.lower, chat_keys)
    if not is_chosen and (file.caption_column or rest.get("caption")):
        return Flat(rest)
    answers = [answer for prompt, answer in exchanges if is_chosen or not asks_for_something_else(prompt)]
    fault = ""
    if any(is_image_name(key) and isinstance(value, list) and len(value) > 1 for key, value in rest.items()):
        fault = "comes from a chat about several images. Give each image a record."
    elif not exchanges:
        fault = "is missing: its chat has no answer. Add the assistant's turn."
    elif not answers:
        fault = only_an_answer(exchanges[0][0], chat_keys[-1])
    return Flat({**rest, file.caption_column or "caption": answers[:1]}, fault)


def _from_label_studio(task: dict[str, Any], file: CaptionFile) -> dict[str, Any]:
    fields: dict[str, list[Any]] = {}
    for annotation in task["annotations"]:
        match annotation:
            case {"result": list(results)} if not annotation.get("was_cancelled"):
                for result in results:
                    match result:
                        # With an `x` it is about a region, and not the picture.
                        case {"value": {"text": list(texts)} as value} if "x" not in value:
                            fields.setdefault(str(result.get("from_name")), []).extend(texts)
    names = [value for value in (*task["data"].values(), task.get("file_upload")) if isinstance(value, str)]
    names = [name.rpartition("?d=")[2] for name in names]  # the address of a file in local storage
    names += [_UPLOAD_PREFIX.sub("", name) for name in names]
    image = max(names, key=file.image_likeness, default="")
    if file.caption_column in task["data"]:
        return {**task["data"], "image": image}
    if len(fields) > 1:
        return {"image": image, **fields}
    return {"image": image, file.caption_column or "caption": next(iter(fields.values()), [])}


def _with_dotted_keys(record: dict[str, Any], file: CaptionFile) -> dict[str, Any]:
    """`meta.caption` for the `caption` in `meta`. Beside a caption, other objects are only metadata."""
    has_caption = not file.caption_column and any(map(is_caption_name, record))
    flat: dict[str, Any] = {}
    for key, value in record.items():
        is_caption = is_caption_name(key) or key == file.caption_column
        if (
            not isinstance(value, dict)
            or (is_caption and value.keys() & {*TEXT_KEYS, "tokens"})
            or (not is_caption and (has_caption or "path" in value))
        ):
            flat[key] = value
        else:
            flat |= {f"{key}.{name}": item for name, item in _with_dotted_keys(value, file).items()}
    return flat
