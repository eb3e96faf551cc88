"""Sizes a run to its dataset, and builds the model that it starts from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from grouptalk.encoders import ENCODERS
from grouptalk.families.lstm.manifest import SearchDefaults
from grouptalk.families.lstm.vocabulary import Vocabulary
from grouptalk.families.lstm.wording import Language
from grouptalk.options import MAX_WORDS
from grouptalk.text import split_words
from grouptalk.training import TrainingOptions
from grouptalk_models.families.lstm.corpus import Corpus
from grouptalk_models.families.lstm.describers import length_habits
from grouptalk_models.families.lstm.export.bundle import Trained
from grouptalk_models.families.lstm.imitation import Imitation, Renaming, first_novelties
from grouptalk_models.families.lstm.network import Architecture, CaptionModel
from grouptalk_models.families.lstm.new_words import guess_embeddings
from grouptalk_models.families.lstm.plan import Plan
from grouptalk_models.families.lstm.ranker_fit import learn_words, scale_hints
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.plan import Objectives

CaptionSets = Sequence[Sequence[str]]

MAX_ANCHORS = 2048
_CAPTIONS_FOR_FULL_SIZE = 100_000
_CAPTIONS_FOR_CONTESTS = 10_000
_CAPTIONS_FOR_OWN_STYLE = 2000  # from here on, new words need no help from the base model's sentences
_FEWEST_ROUND_STEPS = 20
_LENGTH_BONUS = 0.5
# When more of a user's own pictures than this are taken for non-photos, they are what the model is for.
_NON_PHOTO_TOLERANCE = 0.1


def plan_run(options: TrainingOptions, caption_count: int, describers: int, *, from_scratch: bool) -> Plan:
    """Small sets get many passes, small batches and gentle changes to the describers' own layers."""
    objectives = Objectives() if options.ranking else Objectives(ranking_weight=0)
    batch_size = 64 if caption_count >= 5000 else 32 if caption_count >= 1000 else 16
    wanted_captions, fewest, most = (180_000, 5, 60) if from_scratch else (2000, 3, 30)
    epochs = options.epochs or min(most, max(fewest, round(wanted_captions / caption_count)))
    steps = math.ceil(epochs * caption_count / batch_size)
    plan = Plan(
        base_steps=steps,
        round_steps=math.ceil(max(steps / (9 * max(3, describers)), min(steps / 8, _FEWEST_ROUND_STEPS))),
        batch_size=batch_size,
        generated_images=min(Plan.generated_images, max(16, steps)),
        objectives=objectives,
    )
    if from_scratch:
        # A small set is known by heart: no caption is unlikely, and a contest only bends the describers.
        is_small = caption_count < _CAPTIONS_FOR_CONTESTS
        return replace(plan, contest_rounds=0, seed_by_habit=True) if is_small else plan
    describer_rate = min(1.0, max(0.1, caption_count / 5000))
    return replace(
        plan,
        learning_rate=1e-3,
        describer_rate=describer_rate,
        dropout=0.1,
        closing_rounds=1,
        contest_rounds=0,
    )


def new_model(
    encoder: str, captions: CaptionSets, features: Tensor, *, describers: int, language: str
) -> Trained:
    """An untrained model. `features` are those of some or all of the training images."""
    vocabulary = _extended(Vocabulary(), captions)
    sizes = Architecture(ENCODERS[encoder].dim, image_dim=512, square_root=int(encoder != "siglip2"))
    if sum(map(len, captions)) < _CAPTIONS_FOR_FULL_SIZE:
        sizes = replace(sizes, image_dim=256, trunk_dim=512, context_dim=128, embed_dim=192, hidden_dim=256)
    model = CaptionModel(sizes, len(vocabulary), describers)
    model.reader.fit_principal_axes(features)
    return Trained(
        model, vocabulary, torch.empty(0, sizes.image_dim), encoder, language, _search_for(captions)
    )


def successor(
    base: Trained, captions: CaptionSets, features: Tensor, *, describers: int, language: str
) -> Trained:
    """A copy of the base with the captions' new words, and length limits that allow both kinds of caption."""
    vocabulary = _extended(base.vocabulary, captions, _is_same_language(base.language, language))
    model = base.model.resized(len(vocabulary), describers)
    if 1 - model.reader.is_photo(features).float().mean() > _NON_PHOTO_TOLERANCE:
        model.reader.accept_every_picture()
    own = _search_for(captions)
    written = " ".join(["", *(" ".join(words).lower() for words in _split(captions)), ""])
    search = SearchDefaults(
        beam_size=base.search.beam_size,
        min_words=min(own.min_words, base.search.min_words),
        max_words=max(own.max_words, base.search.max_words),
        length_bonus=base.search.length_bonus,
        avoid=[phrase for phrase in base.search.avoid if f" {phrase} " not in written],
    )
    return replace(base, model=model, vocabulary=vocabulary, language=language, search=search)


def make_trainer(
    trained: Trained, base: Trained | None, captions: CaptionSets, images: Tensor, plan: Plan
) -> Trainer:
    """Also teaches the ranker the captions' words and renews the anchors, which need no gradients."""
    model = trained.model.to(images.device)
    corpus = Corpus.of(captions, trained.vocabulary, images)
    rules = Language(trained.vocabulary, trained.language, trained.search).rules
    known_words = len(base.vocabulary) if base else 0
    kept = images.new_empty(0, images.shape[1])
    imitation = None
    # In another language, what the base would have said is no longer wanted.
    if base and _is_same_language(base.language, trained.language):
        imitation = Imitation(model, known_words, base.anchors.to(images.device), images)
        kept = imitation.anchors
    if base:
        replaced = guess_embeddings(model, corpus, known_words)
        if imitation and len(corpus) < _CAPTIONS_FOR_OWN_STYLE:
            named = {new: [old for old in olds if rules.is_content[old]] for new, olds in replaced.items()}
            # A word for which the base wavers, as between "red" and "blue" for "green", is no new name.
            named = {new: olds for new, olds in named.items() if len(olds) == 1}
            imitation.renaming = Renaming(corpus, named, base.anchors.to(images.device))
    learn_words(model.ranker, corpus, known_words)
    if imitation and model.ranker.hint_scales.any():
        scale_hints(model.ranker, kept, known_words)
    own = images[torch.randperm(len(images))[: max(MAX_ANCHORS // 4, MAX_ANCHORS - len(kept))]]
    trained.anchors = torch.cat([own, kept[torch.randperm(len(kept))]])[:MAX_ANCHORS]
    trainer = Trainer(model, trained.vocabulary, corpus, rules, plan, imitation)
    trainer.new_words = len(trained.vocabulary) - known_words if base else 0
    trainer.habits = None if base else length_habits(corpus, len(model.describers))
    if base and imitation:
        surprise = trainer.losses_by_word(model.describers[0], corpus, torch.arange(len(corpus)))
        starts = first_novelties(corpus, surprise, known_words)
        trainer.learns_from = dict.fromkeys(range(1, len(base.model.describers)), starts)
    return trainer


def _is_same_language(first: str, second: str) -> bool:
    return first.split("-")[0] == second.split("-")[0]


def _split(captions: CaptionSets) -> Iterator[list[str]]:
    return (split_words(caption) for of_image in captions for caption in of_image)


def _extended(vocabulary: Vocabulary, captions: CaptionSets, is_same_language: bool = True) -> Vocabulary:
    count = sum(map(len, captions))
    return vocabulary.extended(
        _split(captions),
        min_count=1 if count < 2000 else 2 if count < 20_000 else 5,
        is_same_language=is_same_language,
    )


def _search_for(captions: CaptionSets) -> SearchDefaults:
    """Beam search favours short sentences, so it is held to the length of people's shorter ones."""
    short, longest = np.quantile([len(words) for words in _split(captions)], [0.1, 0.99], method="lower")
    max_words = int(np.clip(longest + 2, 4, MAX_WORDS))
    return SearchDefaults(
        min_words=int(np.clip(short, 1, max_words // 2)), max_words=max_words, length_bonus=_LENGTH_BONUS
    )
