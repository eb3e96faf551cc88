"""Reads a client's JSON schema as a template, whose fields are filled by their names.

The models follow no prompt, so a schema that asks for anything else is refused.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from grouptalk.errors import InvalidOptions

_TEXT_FIELDS = ("caption", "description", "alt_text", "alt", "text", "name", "label")
_SCORE_FIELDS = ("confidence", "score", "topicality")
_KEYWORD_FIELDS = ("keywords", "labels", "tags")
_STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "maxItems", "$defs"}
_ANNOTATIONS = {"$schema", "title", "description", "default", "examples", "uniqueItems"}
_ALWAYS_MET = {"minLength": (0, 1), "minItems": (0,), "minimum": (0,), "maximum": (1,)}


class Slot(Enum):
    TEXT = auto()
    SCORE = auto()


@dataclass(frozen=True)
class Keywords:
    each: "Template"
    most: int | None


Template = Slot | Keywords | Mapping[str, "Template"]


@dataclass(frozen=True)
class Said:
    """A caption or a keyword."""

    text: str
    score: float | None = None


def fill(template: Template, said: Said, keywords: list[Said]) -> Any:
    if isinstance(template, Slot):
        return said.text if template is Slot.TEXT else said.score
    if isinstance(template, Keywords):
        return [fill(template.each, keyword, []) for keyword in keywords[: template.most]]
    return {name: fill(field, said, keywords) for name, field in template.items()}


def keyword_lists(template: Template) -> list[Keywords]:
    fields = template.values() if isinstance(template, Mapping) else ()
    return [field for field in fields if isinstance(field, Keywords)]


class SchemaReader:
    def __init__(self, schema: dict[str, Any], param: str) -> None:
        self._root, self._param = schema, param

    def template(self) -> Template:
        return self._object(self._root, "the answer", depth=0)

    def _object(self, schema: object, place: str, depth: int) -> Template:
        schema = self._checked(schema, place, "object")
        properties, required = schema.get("properties", {}), schema.get("required", [])
        if not isinstance(properties, dict) or not isinstance(required, list):
            raise self._refusal(f"the properties of {place} are malformed")
        known = (*_TEXT_FIELDS, *_SCORE_FIELDS, *(() if depth else _KEYWORD_FIELDS))
        if depth == 0:  # there, a name or a label is not a caption
            known = tuple(name for name in known if name not in ("name", "label"))
        for name in required:
            if name not in known or name not in properties:
                raise self._refusal(f"{place} requires {name!r}, and its fields can be {', '.join(known)}")
        fields = {name: self._field(name, properties[name], depth) for name in properties if name in known}
        if not fields:
            raise self._refusal(f"{place} needs one of the fields {', '.join(known)}")
        return fields

    def _field(self, name: str, schema: object, depth: int) -> Template:
        if name in _SCORE_FIELDS:
            self._checked(schema, name, "number")
            return Slot.SCORE
        if name in _TEXT_FIELDS:
            return self._text(schema, name, depth)
        array = self._checked(schema, name, "array")
        most = array.get("maxItems")
        if not (most is None or (isinstance(most, int) and most >= 0)):
            raise self._refusal(f"maxItems of {name} is no count")
        return Keywords(self._text(array.get("items"), f"an item of {name}", depth), most)

    def _text(self, schema: object, place: str, depth: int) -> Template:
        """A string, or an object that holds it with its score."""
        if depth == 0 and self._resolved(schema, place).get("type") == "object":
            return self._object(schema, place, depth + 1)
        self._checked(schema, place, "string")
        return Slot.TEXT

    def _checked(self, schema: object, place: str, kind: str) -> dict[str, Any]:
        resolved = self._resolved(schema, place)
        if resolved.get("type") != kind:
            raise self._refusal(f"{place} must have the type {kind}")
        for rule in resolved.keys() - _STRUCTURE - _ANNOTATIONS:
            if resolved[rule] not in _ALWAYS_MET.get(rule, ()):
                raise self._refusal(f"{place} has the rule {rule}")
        return resolved

    def _resolved(self, schema: object, place: str) -> dict[str, Any]:
        if isinstance(schema, dict) and "$ref" in schema:
            definitions, name = self._root.get("$defs"), str(schema["$ref"]).removeprefix("#/$defs/")
            target = definitions.get(name) if isinstance(definitions, dict) else None
            beside = {rule: value for rule, value in schema.items() if rule != "$ref"}
            schema = target | beside if isinstance(target, dict) else None
        if not isinstance(schema, dict):
            raise self._refusal(f"{place} has no schema, in place or under $defs")
        return schema

    def _refusal(self, reason: str) -> InvalidOptions:
        return InvalidOptions(f"GroupTalk cannot fill this JSON schema: {reason}.", param=self._param)
