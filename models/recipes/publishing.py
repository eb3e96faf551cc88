"""Turns trained describers into a shipped bundle."""

import shutil
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from grouptalk.families.lstm.manifest import SearchDefaults
from grouptalk.families.manifest import TrainingEntry
from grouptalk.settings import Settings
from grouptalk.training import EncoderName
from grouptalk_models.families.lstm.calibration import calibrate
from grouptalk_models.families.lstm.export.bundle import Trained, write_bundle
from grouptalk_models.families.lstm.preparation import MAX_ANCHORS
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.families.lstm.trial import LstmTrial
from grouptalk_models.training.manifests import complete_manifest
from recipes.foundation import SEARCH, Foundation, features_of
from recipes.non_photos import draw_examples, fit_probe
from recipes.stand_ins import TextToImage, with_stand_ins

LICENCE = "Apache-2.0. COCO's captions are CC BY 4.0, by the COCO Consortium and its crowd workers."


def publish(
    trainer: Trainer,
    foundation: Foundation,
    text_to_image: TextToImage,
    encoder: EncoderName,
    work: Path,
    output: Path,
    *,
    search: SearchDefaults = SEARCH,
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
        foundation.corpus, foundation.word_vectors, text_to_image, torch.empty(0, len(text_to_image.noise))
    )
    trained = Trained(
        model, foundation.vocabulary, stand_ins.images(stand_ins.draw(MAX_ANCHORS)), encoder, "en", search
    )
    real = int((foundation.corpus.owners < foundation.first_imagined).sum())
    origin = TrainingEntry(
        data=(
            f"{real} COCO captions (Chen et al. 2015), {len(coco.files)} captioned and "
            f"{len(coco.uncaptioned)} uncaptioned COCO photos, and "
            f"{len(foundation.corpus) - real} model-written captions"
        ),
        licence=LICENCE,
        seed=0,
        settings=asdict(trainer.plan),
    )
    shutil.rmtree(output, ignore_errors=True)
    bundle = write_bundle(trained, output, training=origin, check_on=photos[:8])
    dev = features_of(coco.dev_files, encoder, work).numpy()
    trial = LstmTrial(calibrate(bundle, dev, coco.dev_references), work, Settings())
    described = trial.describe(list(trial.model.from_features(dev)))
    scores = complete_manifest(trial.bundle, described, coco.dev_references).manifest.scores
    print(f"{output}: on the dev photos, CIDEr {scores['cider']:.1f} and mBLEU-4 {scores['mbleu_4']:.2f}")
