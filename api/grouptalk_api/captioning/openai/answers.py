"""The texts that answer a request, in the format that it asks for."""

import json
from typing import Any, Literal

from pydantic import BaseModel, Field

from grouptalk.errors import InvalidOptions
from grouptalk.options import CaptionOptions
from grouptalk.results import ModelInfo, only
from grouptalk_api.captioning.openai.templates import Said, SchemaReader, Slot, Template, fill, keyword_lists
from grouptalk_api.captioning.plain_text import plain_texts
from grouptalk_api.captioning.queue import Ticket
from grouptalk_api.captioning.uploads import SentImage

FormatType = Literal["text", "json_object", "json_schema"]


class WithSchema(BaseModel):
    schema_: dict[str, Any] | None = Field(
        None, alias="schema", description="Its fields may be `caption`, `confidence` and `keywords`."
    )


def template_for(kind: FormatType, schema: dict[str, Any] | None, *, param: str) -> Template | None:
    """None for plain text."""
    if kind != "json_schema":
        return {"caption": Slot.TEXT} if kind == "json_object" else None
    if schema is None:
        raise InvalidOptions("A format of type json_schema needs its schema.", param=param)
    return SchemaReader(schema, param).template()


async def answer(
    ticket: Ticket, model: str | None, image: SentImage, template: Template | None, n: int | None = None
) -> tuple[ModelInfo, list[str]]:
    lists = keyword_lists(template) if template else []
    options = CaptionOptions(n=n, keywords=bool(lists))
    async with ticket.join(model, or_default=True) as (lanes, call):
        if any(keywords.each is not Slot.TEXT for keywords in lists):
            result, scores = await lanes.caption_and_rank_keywords(image, options, call)
            keywords = list(map(Said, result.keywords or [], scores))
        else:
            result = only(await lanes.caption([image], options, call))
            keywords = list(map(Said, result.keywords or []))
    texts = plain_texts(result)
    if template is None:
        return result.model, texts
    captions = map(Said, texts, (caption.confidence for caption in result.captions))
    filled = [fill(template, caption, keywords if result.is_describable else []) for caption in captions]
    return result.model, [json.dumps(each, ensure_ascii=False) for each in filled]


def count_words(texts: list[str]) -> int:
    """Words stand in for tokens."""
    return sum(len(text.split()) for text in texts)
