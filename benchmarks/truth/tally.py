"""One system's figures, from the verdicts on its captions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from scipy.stats import mannwhitneyu

from benchmarks.truth.sheets import KEYWORD, VERDICTS
from grouptalk.scoring import accuracy, variety

_SURE = 0.8


def tally(
    pictures: Sequence[Mapping[str, Any]],
    answers: Sequence[Sequence[tuple[str, float | None]]],
    items: Mapping[str, Sequence[str]],
    written: Mapping[str, Sequence[str]],
) -> dict[str, Any]:
    """`answers[p]` is what the system says of picture p. `written` is what the reader wrote for each item."""
    by_texts = _by_texts(items, written)
    texts = [[text for text, _ in answer] for answer in answers]
    verdicts = [[by_texts[p, text][0] for text in own] for p, own in enumerate(texts)]
    best = [own[0] for own in verdicts]
    drawn = [v for v, row in zip(best, pictures, strict=True) if row["kind"] not in ("photo", "product")]
    figures = {"best": _shares(best), "best_of_non_photos": _shares(drawn)}

    referenced = [p for p, row in enumerate(pictures) if row.get("coco_captions")]
    if referenced:
        scores = accuracy(
            [texts[p][0] for p in referenced], [pictures[p]["coco_captions"] for p in referenced]
        )
        figures["cider"] = {"pictures": len(referenced), "score": round(scores["cider"], 1)}
    most = max(map(len, texts))
    if most == 1:
        return figures

    def adding(p: int) -> int:
        """A caption with anything false in it does not count."""
        listed = by_texts[p, *texts[p]] if len(texts[p]) > 1 else []
        return sum(written[f"{p}.{index}"][0] in ("usable", "vague") for index in listed)

    figures |= {
        "all": _shares([verdict for own in verdicts for verdict in own]),
        "captions_that_add_a_true_fact": round(fmean(map(adding, range(len(texts)))), 2),
        "mbleu_4": round(variety([own for own in texts if len(own) == most])["mbleu_4"], 3),
    }
    rated = [
        (c, by_texts[p, text][0]) for p, answer in enumerate(answers) for text, c in answer if c is not None
    ]
    true = [confidence for confidence, verdict in rated if verdict in ("usable", "vague")]
    false = [confidence for confidence, verdict in rated if verdict == "false"]
    if true and false:
        figures["auc"] = round(mannwhitneyu(true, false).statistic / len(true) / len(false), 3)
        figures["sure"] = _shares([verdict for confidence, verdict in rated if confidence >= _SURE])
    return figures


def tally_extras(
    long: Sequence[Sequence[str]],
    keywords: Sequence[Sequence[str]],
    items: Mapping[str, Sequence[str]],
    written: Mapping[str, Sequence[str]],
) -> dict[str, Any]:
    """`long[p]` holds the sentences of picture p's long description."""
    by_texts = _by_texts(items, written)
    of_keywords = [[by_texts[p, KEYWORD + word][0] for word in own] for p, own in enumerate(keywords)]
    return {
        "long_sentences": _shares([by_texts[p, text][0] for p, own in enumerate(long) for text in own]),
        "keywords": _shares([verdict for own in of_keywords for verdict in own]),
        "keywords_hold_the_subject": round(fmean("usable" in own for own in of_keywords), 3),
    }


def _by_texts(
    items: Mapping[str, Sequence[str]], written: Mapping[str, Sequence[str]]
) -> dict[tuple[int | str, ...], Sequence[str]]:
    return {(int(item.partition(".")[0]), *texts): written[item] for item, texts in items.items()}


def _shares(verdicts: Sequence[str]) -> dict[str, float]:
    counts = Counter(verdicts)
    return {"of": len(verdicts)} | {v: round(counts[v] / len(verdicts), 3) for v in VERDICTS if counts[v]}
