"""`grouptalk evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from grouptalk.errors import InvalidDataset, InvalidOptions
from grouptalk_cli.common_options import AsJson, CaptionColumn, DatasetPath
from grouptalk_cli.dataset import opened_dataset
from grouptalk_cli.terminal import counted, show, show_json, tell

if TYPE_CHECKING:
    from grouptalk.bundles.catalog import ResolvedModel
    from grouptalk.datasets import Dataset, Example

_SPLITS = {"train": "train", "dev": "dev", "val": "dev", "validation": "dev", "test": "test", "all": "all"}


def evaluate(
    path: DatasetPath,
    model: Annotated[str | None, Option(help="`name` or `name:3`. By default, the default model.")] = None,
    results: Annotated[
        Path | None,
        Option(help="Score these captions in place of a model's: JSON with image_id and caption."),
    ] = None,
    split: Annotated[
        str | None,
        Option(help="train, dev, test or all. By default test, or all if the dataset has no splits."),
    ] = None,
    meteor: Annotated[
        bool, Option("--meteor", help="Add METEOR. Needs the extra `meteor` and Java.")
    ] = False,
    caption_column: CaptionColumn = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, or a file of captions, against a dataset's captions."""
    if model and results:
        raise InvalidOptions("Give --model or --results, not both.", param="results")
    if split is not None and split not in _SPLITS:
        raise InvalidOptions("--split is train, dev, test or all.", param="split")
    from grouptalk.scoring import accuracy
    from grouptalk.scoring.meteor import check_meteor, meteor_scores
    from grouptalk.scoring.results_file import read_results
    from grouptalk.settings import Settings
    from grouptalk_store.catalog import ModelCatalog

    if meteor:
        check_meteor()  # now, and not after every picture is captioned
    with opened_dataset(path, caption_column) as dataset:
        if dataset.problem_count:
            tell(
                f"The dataset has {counted(dataset.problem_count, 'problem')}: see `grouptalk dataset check`."
            )
        examples = _examples(dataset, split and _SPLITS[split])
        if split is None and len(examples) < len(dataset.examples):
            tell(f"Scoring the {examples[0].split} split. `--split all` scores every image.")
        references = [example.captions for example in examples]
        counts = {"images": len(examples)}
        if results:
            captions = read_results(results, examples, warn=tell)
            scores = accuracy(captions, references)
        else:
            found, files = ModelCatalog(Settings()).resolve(model), [dataset.root / e.image for e in examples]
            counts["trained_on"] = _count_trained_on(found, files)
            captions, scores = _score_model(found, files, references)
    if meteor:
        scores["meteor"] = meteor_scores([captions], references)[0]
    if as_json:
        show_json(counts | scores)
        return
    for name, count in counts.items():
        show(f"{name:<24}{count:>7}")
    for name, score in scores.items():
        show(f"{name:<24}{score:>7.2f}")


def _examples(dataset: "Dataset", split: str | None) -> "list[Example]":
    present = sorted({example.split for example in dataset.examples if example.split})
    if split == "all" or (split is None and not present):
        examples = dataset.examples
    else:
        examples = dataset.split(split or ("test" if len(present) > 1 else present[0]))
    if not examples:
        choices = ", ".join([*present, "all"])
        raise InvalidDataset(f"The dataset has no images in that split. --split can be: {choices}.")
    return examples


def _count_trained_on(model: "ResolvedModel", files: list[Path]) -> int:
    from grouptalk.bundles import Bundle
    from grouptalk.bundles.trained_pictures import has_record, trained_pictures
    from grouptalk.images.fingerprints import fingerprints, is_among

    bundle, name = Bundle.open(model.path, model.digest), f"{model.name}:{model.version}"
    count = int(is_among(fingerprints(files), trained_pictures(bundle)).sum())
    if count:
        tell(
            f"{name} was trained on {count:,} of these {counted(len(files), 'image')}, so its scores are too "
            "high. Score it on a test split, or on new images."
        )
    if not has_record(bundle):
        tell(
            f"{name} stems from an earlier release, which kept no record of its training images. If some are "
            "among these, its scores are too high."
        )
    return count


def _score_model(
    model: "ResolvedModel", files: list[Path], references: list[tuple[str, ...]]
) -> tuple[list[str], dict[str, float]]:
    from grouptalk.engine.evaluation import describe_files, score_model
    from grouptalk.engine.pipeline import Pipeline
    from grouptalk.settings import Settings
    from grouptalk_cli.progress import ProgressBar

    settings, described = Settings(), []
    pipeline = Pipeline(model, settings)
    with ProgressBar() as bar:
        for image in describe_files(pipeline.model, files, pipeline.threads):
            described.append(image)
            bar.count("Captioning", len(described), len(files), "images")
    return [image.served[0] for image in described], score_model(described, references)
