"""Requests in the shape that PhotoPrism's OpenAI engine sends."""

from tests.support.wire import data_url


def _closed(fields: dict) -> dict:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def labels_schema(*, nsfw: bool = False) -> dict:
    share = {"type": "number", "minimum": 0, "maximum": 1}
    label = {"name": {"type": "string", "minLength": 1}, "confidence": share, "topicality": share}
    if nsfw:
        label |= {"nsfw": {"type": "boolean"}, "nsfw_confidence": share}
    return _closed({"labels": {"type": "array", "items": _closed(label), "default": []}})


def photoprism_request(image: bytes, schema: dict | None = None) -> dict:
    prompt = {"type": "input_text", "text": "Describe the picture."}
    picture = {"type": "input_image", "image_url": data_url(image), "detail": "low"}
    request = {
        "model": "gpt-5-mini",
        "input": [
            {"role": "system", "type": "message", "content": [prompt]},
            {"role": "user", "type": "message", "content": [prompt, picture]},
        ],
        "reasoning": {"effort": "low"},
        "max_output_tokens": 512,
    }
    if schema:
        request["text"] = {"format": {"type": "json_schema", "name": "labels_v1", "schema": schema}}
    return request
