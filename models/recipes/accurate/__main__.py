"""Rebuilds `accurate` from the pictures of `varied`. An interrupted run goes on where it stopped."""

import argparse
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from grouptalk.encoders import ENCODERS
from grouptalk.families.manifest import TrainingEntry
from grouptalk.families.vlm.manifest import AdapterEntry, BaseEntry, SearchDefaults, VlmManifest
from grouptalk.families.vlm.model import base_digest
from grouptalk.settings import Settings
from grouptalk_models.families.vlm.export import check_export, write_bundle
from recipes.accurate.describers import HABITS, Plan, train_describers, train_keywords
from recipes.accurate.labels import Varied
from recipes.accurate.probes import fit_probes
from recipes.accurate.ranker import fit_ranker
from recipes.publishing import LICENCE

# Runners-up and weaker adapters make the best caption usable a tenth more often. Each costs the ranker time.
_PLAIN_SEARCH, _OTHER_SEARCH = {"strengths": [1.0, 0.5, 0.25], "candidates": 2}, {"candidates": 1}
_WORD_BONUS = 0.1


def build(varied: Varied, plan: Plan, work: Path, output: Path) -> None:
    settings, spec = Settings(), ENCODERS[plan.base]
    trainer = train_describers(varied, plan, work, settings)
    keywords = train_keywords(varied, plan, work, trainer)
    probes = fit_probes(trainer.pictures, varied.seeds()[: plan.pictures])
    ranker = fit_ranker(varied, plan.base, work)
    manifest = VlmManifest(
        encoder=BaseEntry(
            name=plan.base,
            source=spec.source,
            preprocessing=spec.preprocessing,
            sha256=base_digest(plan.base, settings),
        ),
        language="en",
        describers=[
            AdapterEntry(
                file=f"describer-{k}.onnx", description=habit, **(_OTHER_SEARCH if k else _PLAIN_SEARCH)
            )
            for k, habit in enumerate(HABITS)
        ],
        search=SearchDefaults(word_bonus=_WORD_BONUS),
        ranker=ranker.weights,
        keywords="keywords.onnx",
        calibration=ranker.calibration,
        training=TrainingEntry(
            data=f"{len(trainer.pictures)} everyday pictures with model-written captions"
            + ", and COCO's captions of some" * bool(plan.rounds.closing),
            licence=LICENCE if plan.rounds.closing else "Apache-2.0",
            seed=0,
            settings=asdict(plan),
        ),
        files={},
    )
    draft = work / "bundle"
    shutil.rmtree(draft, ignore_errors=True)
    bundle = write_bundle(
        trainer.adapters, probes | {"claims": ranker.claims}, manifest, draft, keywords=keywords
    )
    check_export(
        trainer.base, trainer.adapters, bundle, trainer.pictures.encoder.language_model, trainer.pictures[0]
    )
    shutil.rmtree(output, ignore_errors=True)
    shutil.move(draft, output)
    print(f"{output}: {bundle.digest}")


def main() -> None:
    plan, parser = Plan(), argparse.ArgumentParser(description=__doc__)
    parser.add_argument("varied", type=Path)
    parser.add_argument(
        "--base", default=plan.base, help="`smolvlm` takes a model of that form that you supply"
    )
    parser.add_argument("--pictures", type=int, default=plan.pictures, help="to train on")
    parser.add_argument("--rounds", type=int, default=plan.rounds.closing, help="of GroupTalk's loop")
    parser.add_argument("--ranking-weight", type=float, default=plan.learning.ranking_weight)
    parser.add_argument(
        "--work", type=Path, default=Settings().cache / "recipes", help="features and checkpoints"
    )
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[2] / "pretrained" / "accurate")
    options = parser.parse_args()
    plan = replace(
        plan,
        base=options.base,
        pictures=options.pictures,
        rounds=replace(plan.rounds, closing=options.rounds),
        learning=replace(plan.learning, ranking_weight=options.ranking_weight),
    )
    build(Varied(options.varied), plan, options.work, options.output)


if __name__ == "__main__":
    main()
