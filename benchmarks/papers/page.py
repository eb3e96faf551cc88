"""Writes the results page. Every verdict on it is computed from the figures beside it."""

from collections.abc import Sequence
from statistics import fmean

from benchmarks.papers.describers import SIZES, Result, mean_of
from benchmarks.papers.ranking import Row

_ORDERS = (1, 2, 3, 4)
_BLEU = [f"bleu_{n}" for n in _ORDERS]
_VARIETY = [*(f"mbleu_{n}" for n in _ORDERS), "mbleu_4_per_image", *(f"div_{n}" for n in _ORDERS)]
_RANKING = {
    "cider": "CIDEr",
    "bleu_4": "BLEU-4",
    "meteor": "METEOR",
    "unique": "Unique, %",
    "recall_1": "Recall@1, %",
}
_DEV = {
    "cider": "CIDEr",
    "bleu_4": "BLEU-4",
    "unique": "Unique, %",
    "recall_1": "Recall@1, %",
    "recall_10": "Recall@10, %",
}

_INTRODUCTION = """# Results: the two papers on Flickr8k

This page reproduces *Diverse Image Captioning via GroupTalk* (Wang et al. 2016) and the ranking objective of
*Show, Discriminate, and Tell*. The shipped models' figures are in [models.md](models.md). This command writes
the page, from Flickr8k's photos and caption files in one folder. It takes one to two hours of CPU time, needs
Java for METEOR, and goes on where it stopped:

```sh
uv run --group research python -m benchmarks.papers FLICKR8K
```

Flickr8k (Hodosh, Young and Hockenmaier 2013; captions by its annotators; for research only) is offered as
`Flickr8k_Dataset.zip` and `Flickr8k_text.zip` in the releases of github.com/jbrownlee/Datasets. Models train on
its 6,000 training photos with the defaults of `grouptalk train --from-scratch --encoder resnet50`. Settings were
chosen on the 1,000 dev photos; figures are on the 1,000 test photos unless they say otherwise.

| | The papers | Here |
| --- | --- | --- |
| Encoder | VGG-16; the ranking paper fine-tunes it | ResNet-50, fixed, on photos squashed to 224 pixels |
| Describer | an LSTM of 512 units, beam 5 or greedy | an LSTM of 256 units, beam 3, with a bonus for length |
| Training captions | all alike | weighted by their agreement with the photo's others |
| GroupTalk's classifier | sees the photo and the sentence | sees the sentence; its probabilities are squared and balanced |
| Keeping describers apart | the classifier alone | also a leaning by length and [contest rounds](training.md) |
| Ranking head | trained on the soft words, all through the run | trained on people's captions; joins for the last 30% |
| Ranking data | COCO | Flickr8k |
| BLEU | may leave out the brevity penalty | has it |
"""


def write_page(
    methods: dict[str, dict[str, Result]], off: list[Row], on: list[Row], trials: dict[str, Row]
) -> str:
    sections = [
        _accuracy(methods, on[0]),
        _variety(methods),
        _habits(methods["GroupTalk"]),
        _ranking(off, on, trials),
    ]
    return "\n".join([_INTRODUCTION, _claims(methods, off, on), *sections])


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [headings, ["---"] * len(headings), *rows])


def _cells(scores: Row, names: Sequence[str], digits: int = 1) -> list[str]:
    return [f"{scores[name]:.{digits}f}" for name in names]


def _mean(rows: list[Row], name: str) -> float:
    return fmean(row[name] for row in rows)


def _spread(name: str, *runs: list[Row]) -> float:
    return max(max(row[name] for row in rows) - min(row[name] for row in rows) for rows in runs)


def _claims(methods: dict[str, dict[str, Result]], off: list[Row], on: list[Row]) -> str:
    ours, alone, beams = (methods[name]["2"] for name in ("GroupTalk", "GroupTalk's loop alone", "Top beams"))
    mbleu = {
        name: result["variety"]["mbleu_4"]
        for name, result in (("ours", ours), ("alone", alone), ("beams", beams))
    }
    kept, kept_alone = (mean_of(result, "bleu_4") / on[0]["bleu_4"] for result in (ours, alone))
    sampled = mean_of(methods["Sampling"]["2"], "bleu_4")
    recall, cider = (_mean(on, name) - _mean(off, name) for name in ("recall_1", "cider"))
    three = methods["GroupTalk"]["3"]
    better = [
        name
        for name, by_size in methods.items()
        if not name.startswith(("GroupTalk", "People"))
        and mean_of(by_size["3"], "cider") > mean_of(three, "cider")
        and by_size["3"]["variety"]["mbleu_4"] < three["variety"]["mbleu_4"]
    ]
    claims = [
        ("Describers are more varied than top beams", mbleu["alone"] < mbleu["beams"],
         f"mBLEU-4 {mbleu['alone']:.2f} by the loop alone, against {mbleu['beams']:.2f}"),
        ("The loop brings two describers to mBLEU-4 0.20", alone["variety"]["mbleu_4_per_image"] <= 0.2,
         f"{alone['variety']['mbleu_4_per_image']:.2f} by the paper's per-image mean and {mbleu['alone']:.2f} by "
         f"corpus BLEU; with contest rounds, {mbleu['ours']:.2f} by corpus BLEU"),
        ("Describers are only slightly less accurate than the base model (94% of its BLEU-4)", kept_alone > 0.9,
         f"they keep {kept_alone:.0%} by the loop alone, and {kept:.0%} with contests"),
        ("Sampling is varied but wrong", sampled < on[0]["bleu_4"] / 2, f"BLEU-4 {sampled:.1f}"),
        ("The ranking objective makes captions more discriminative", recall > _spread("recall_1", off, on),
         f"recall@1 {recall:+.1f} points ({recall / _mean(off, 'recall_1'):+.0%}); seeds spread by "
         f"{_spread('recall_1', off, on):.1f}"),
        ("It raises CIDEr by 8%", cider >= 0.08 * _mean(off, "cider"),
         f"{cider:+.1f} points ({cider / _mean(off, 'cider'):+.0%}); seeds spread by {_spread('cider', off, on):.1f}"),
        ("Ours: at K = 3 no baseline is both more accurate and more varied", not better,
         "; ".join(better) + " is" if better else "see the plot below"),
    ]  # fmt: skip
    rows = [(claim, "holds" if holds else "**does not hold**", evidence) for claim, holds, evidence in claims]
    return "## The claims\n\n" + _table(["Claim", "Here", "Evidence"], rows)


def _accuracy(methods: dict[str, dict[str, Result]], base: Row) -> str:
    columns = [*_BLEU, "cider", "words"]
    rows = [
        ["*Paper: base model*", 62.6, 40.5, 26.9, 18.0, "", ""],
        ["*Paper: sampling*", 45.8, 22.6, 11.5, 6.5, "", ""],
        ["*Paper: describer 1 of 2*", 61.5, 39.7, 26.1, 17.1, "", ""],
        ["*Paper: describer 2 of 2*", 62.7, 39.5, 25.5, 16.6, "", ""],
        ["Base model", *_cells(base, columns)],
        ["Sampling", *_cells(methods["Sampling"]["2"]["each"][0], columns)],
    ]
    for size, result in methods["GroupTalk"].items():
        rows += [
            [f"K = {size}, describer {k}", *_cells(one, columns)] for k, one in enumerate(result["each"])
        ]
    return "## Accuracy of each describer\n\n" + _table(
        ["", *(f"BLEU-{n}" for n in _ORDERS), "CIDEr", "Words"], rows
    )


def _variety(methods: dict[str, dict[str, Result]]) -> str:
    rows = [
        [2, "*Paper: top beams*", "", 0.83, 0.77, 0.72, "", 0.69, 0.49, 0.63, 0.68, 0.72],
        [2, "*Paper: GroupTalk*", "", 0.53, 0.37, 0.27, "", "0.20", 0.62, 0.85, 0.91, 0.94],
    ]
    for size in map(str, SIZES):
        rows += [
            [
                size,
                name,
                f"{mean_of(by_size[size], 'cider'):.1f}",
                *_cells(by_size[size]["variety"], _VARIETY, 2),
            ]
            for name, by_size in methods.items()
            if size in by_size
        ]
    headings = [
        "K",
        "Method",
        "Mean CIDEr",
        *(f"mB-{n}" for n in _ORDERS),
        "mB-4 per image",
        *(f"Div-{n}" for n in _ORDERS),
    ]
    return (
        "## Variety\n\nEach describer is decoded alone. Low mBLEU (mB) and high Div are varied. mB is corpus BLEU of "
        "each caption against\nthe photo's other captions; the paper's figures are all means per image. Each person "
        'is scored against the other\nfour. "The loop alone" leaves out the contest rounds and the leaning by length.'
        f"\n\n{_table(headings, rows)}\n![Mean CIDEr against mBLEU-4 for each method](images/trade-off.png)\n"
    )


def _habits(by_size: dict[str, Result]) -> str:
    rows = [
        [size, k, ", ".join(words)]
        for size, result in by_size.items()
        for k, words in enumerate(result["favourites"])
    ]
    named = ", ".join(
        f"{result['classifier_accuracy']:.0%} at K = {size}" for size, result in by_size.items()
    )
    return (
        "## What each describer prefers\n\nWords that it uses at least twice as often as the others do.\n\n"
        f"{_table(['K', 'Describer', 'Words'], rows)}\nA fresh classifier names the describer of an unseen caption: "
        f"{named}.\nBelow are its features for 60 photos' captions, on their two main axes.\n\n"
        "![The classifier's features, by describer](images/classifier.png)\n"
    )


def _ranking(off: list[Row], on: list[Row], trials: dict[str, Row]) -> str:
    def ranges(rows: list[Row]) -> list[str]:
        columns = ([row[name] for row in rows] for name in _RANKING)
        return [f"{fmean(values):.1f} ({min(values):.1f} to {max(values):.1f})" for values in columns]

    rows = [
        ["*Paper, on COCO: off, on*", "60, 65", "", "", "", ""],
        ["Off", *ranges(off)],
        ["On", *ranges(on)],
    ]
    return (
        "## The ranking objective\n\nOne describer; the mean of three seeds, and their range. Recall@1 is how often "
        "SigLIP2, which took no part in\ntraining, finds the photo from its caption among the 1,000.\n\n"
        f"{_table(['', *_RANKING.values()], rows)}\n### Its weight, and the paper's three proposals\n\n"
        "On the dev split, with one seed and `general`'s ranker as the retriever. Differences of about a point "
        "are noise.\n\n"
        + _table(["", *_DEV.values()], [[name, *_cells(row, list(_DEV))] for name, row in trials.items()])
    )
