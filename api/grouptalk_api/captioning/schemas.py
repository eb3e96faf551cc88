"""What the caption routes take and give, for validation and for the OpenAPI document."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from grouptalk.options import CaptionOptions
from grouptalk.results import CaptionResult
from grouptalk_api.bodies import inline_schema
from grouptalk_api.errors import ErrorDetail

# A tiny PNG, so that the examples run as they stand.
EXAMPLE_IMAGE = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgAQAAAABbAUdZAAAADElEQVR42mNgGNwAAACgAAGO+7G0AAAAAElFTkSuQmCC"
)


class ModelChoice(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str | None = Field(None, description="`name` for its live version, or `name:3`.")


class CaptionRequest(ModelChoice, CaptionOptions):
    pass


class BatchRequest(CaptionRequest):
    distinct: bool = Field(False, description="Word each caption to tell its image from the others.")


class RankRequest(ModelChoice):
    texts: list[str] = Field(min_length=1, examples=[["A dog on a beach.", "A red bus."]])


class _Entry(BaseModel):
    index: int = Field(description="The image's place in the request, from 0.")
    name: str | None = Field(description="Its file name, if it was sent with one.", examples=["dog.jpg"])


class CaptionedEntry(CaptionResult, _Entry):
    pass


class FailedEntry(_Entry):
    error: ErrorDetail


class BatchResults(BaseModel):
    results: list[CaptionedEntry | FailedEntry]


class Scores(BaseModel):
    scores: list[float] = Field(
        description="How well each text fits the image, on the scale of `confidence`.",
        examples=[[0.91, 0.04]],
    )


def image_request(options: type[BaseModel], field: str, *, raw: bool = True) -> dict[str, Any]:
    """`openapi_extra` for a route that reads images from `field`, with `options` in the query or the body."""
    schema = inline_schema(options)
    required = schema.get("required", [])
    file = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
    text = {"type": "string", "description": "Base64 or a data URL."}
    several = field == "images"

    def body(image: dict[str, Any], properties: dict[str, Any]) -> dict[str, Any]:
        images = {"type": "array", "items": image, "minItems": 1} if several else image
        return {"type": "object", "required": [field, *required], "properties": {field: images, **properties}}

    # The form lists only what it must hold: /docs would fill any other field with a made-up value.
    needed = {name: schema["properties"][name] for name in required}
    example = {name: needed[name]["examples"][0] for name in required}
    content = {
        "multipart/form-data": {"schema": body(file, needed)},
        "application/json": {
            "schema": body(text, schema["properties"]),
            "example": {field: [EXAMPLE_IMAGE] if several else EXAMPLE_IMAGE, **example},
        },
    }
    if raw:
        content["application/octet-stream"] = {"schema": file}
    parameters = [
        {"name": name, "in": "query", "description": option["description"], "schema": _without_null(option)}
        for name, option in schema["properties"].items()
        if name not in required
    ]
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def _without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A query has no null: an option is left out instead."""
    return dict(schema["anyOf"][0]) if "anyOf" in schema else schema
