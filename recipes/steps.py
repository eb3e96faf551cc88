"""Steps that both recipes take."""

import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor

from grouptalk.bundles.manifest import TrainingEntry
from grouptalk.training import EncoderName, Progress
from grouptalk_models.export.bundle import Trained, write_bundle
from grouptalk_models.finishing import finish_bundle
from grouptalk_models.preparation import MAX_ANCHORS
from grouptalk_models.training.corpus import Corpus
from grouptalk_models.training.phases import Checkpoint, Phase, run_phases
from grouptalk_models.training.trainer import Trainer
from recipes.foundation import SEARCH, Foundation, features_of
from recipes.non_photos import draw_examples, fit_probe
from recipes.stand_ins import Bridge, with_stand_ins


def run_stage(trainer: Trainer, phases: list[Phase], work: Path, name: str) -> None:
    """A stage that has a checkpoint in `work` goes on from there; delete the file to train it again."""

    def report(progress: Progress) -> None:
        metrics = ", ".join(f"{metric} {value:.3f}" for metric, value in progress.metrics.items())
        left = f", {progress.seconds_left / 60:.0f} min left" if progress.seconds_left else ""
        print(f"{name}: {progress.fraction:.0%}{left}  {metrics}", file=sys.stderr, flush=True)

    run_phases(trainer, phases, Checkpoint(work / f"{name}.safetensors", name), seed=0, on_progress=report)


def with_photos_making(share: float, corpus: Corpus, photos: int) -> Corpus:
    """Draw the captions of the first `photos` images at least this `share` of the time."""
    is_real = corpus.owners < photos
    factor = share / (1 - share) * corpus.weights[~is_real].sum() / corpus.weights[is_real].sum()
    return replace(corpus, weights=torch.where(is_real, factor.clamp(min=1), 1) * corpus.weights)


def publish(
    trainer: Trainer,
    foundation: Foundation,
    bridge: Bridge,
    encoder: EncoderName,
    work: Path,
    output: Path,
    *,
    towards_photos: Tensor | None = None,
) -> None:
    """Fit the probe for non-photos, write the bundle, and calibrate it on the dev photos."""
    coco, model = foundation.coco, trainer.model.cpu()
    non_photos, altered = draw_examples(work / "drawn", coco.files)
    photos = torch.cat(
        [features_of(files, encoder, work) for files in (coco.files + coco.uncaptioned, altered)]
    )
    fit_probe(model.reader, photos, features_of(non_photos, encoder, work), towards_photos)

    # Stand-ins, so that nothing of any photo ships.
    torch.manual_seed(0)
    stand_ins = with_stand_ins(
        foundation.corpus, foundation.word_vectors, bridge, torch.empty(0, len(bridge.noise))
    )
    trained = Trained(
        model, foundation.vocabulary, stand_ins.images(stand_ins.draw(MAX_ANCHORS)), encoder, "en", SEARCH
    )
    real = int((foundation.corpus.owners < foundation.first_imagined).sum())
    origin = TrainingEntry(
        data=(
            f"{real} COCO captions (Chen et al. 2015), {len(coco.files)} captioned and "
            f"{len(coco.uncaptioned)} uncaptioned COCO photos, and "
            f"{len(foundation.corpus) - real} model-written captions"
        ),
        licence="Apache-2.0. COCO's captions are CC BY 4.0, by the COCO Consortium and its crowd workers.",
        seed=0,
        settings=asdict(trainer.plan),
    )
    shutil.rmtree(output, ignore_errors=True)
    bundle = write_bundle(trained, output, training=origin, check_on=photos[:8])
    bundle, _ = finish_bundle(bundle, features_of(coco.dev_files, encoder, work).numpy(), coco.dev_references)
    scores = bundle.manifest.scores
    print(f"{output}: on the dev photos, CIDEr {scores['cider']:.1f} and mBLEU-4 {scores['mbleu_4']:.2f}")
