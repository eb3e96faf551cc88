"""Answers for the stock clients, whose shapes have no place for a warning."""

from grouptalk.results import CaptionResult

NOT_DESCRIBED = "This picture could not be described."


def plain_texts(result: CaptionResult) -> list[str]:
    return [caption.text for caption in result.captions] if result.is_describable else [NOT_DESCRIBED]
