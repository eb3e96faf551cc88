"""A vision-language model at work: K adapters write, and a ranker that wrote nothing chooses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from grouptalk.encoders import ENCODERS, encoder_weights
from grouptalk.encoders.weights import digest_of
from grouptalk.errors import InvalidBundle
from grouptalk.families.base import Floats, Model, Proposal
from grouptalk.families.manifest import WEIGHTS
from grouptalk.families.vlm.encoding import EncodedPicture, PictureEncoder
from grouptalk.families.vlm.keywords import list_keywords
from grouptalk.families.vlm.language_model import Adapters, Beams, read_adapter
from grouptalk.families.vlm.manifest import PROBES, VlmManifest
from grouptalk.families.vlm.own_style import wording_for
from grouptalk.families.vlm.own_words import keeping_own_words
from grouptalk.families.vlm.people import ends_with_a_person
from grouptalk.families.vlm.ranker import Ranker
from grouptalk.families.vlm.search import Contrast, Draft, Stepper, beam_search
from grouptalk.families.vlm.shortening import shortenings
from grouptalk.families.vlm.wording import Wording
from grouptalk.options import CaptionOptions
from grouptalk.settings import Settings

_PLAIN = 0  # the describer of plain alt text
_NEVER_FIRST = 100.0  # more than any difference in score
_RESCUE_BEAM = 4
_CONTRASTED = 3  # sentences that are offered against a look-alike
_TEAMS_KEPT = 3  # sets of adapters, laid side by side
_RUNNER_UP_MARGIN = 1.5  # in nats: how far behind its best sentence a search looks for a second
_LIKELY_MARGIN = 3.0  # in nats; a describer's sentences further behind its best are not worth ranking
# How much it counts that a caption fits its picture better than the others, and up to what lead in cosine.
_LEAD_WEIGHT, _ENOUGH_LEAD = 100.0, 0.03


class VlmModel(Model[EncodedPicture]):
    manifest: VlmManifest
    not_a_photo_message = "This looks blank, or like noise. Its captions are likely wrong."

    def __init__(self, folder: Path, manifest: VlmManifest, settings: Settings) -> None:
        if base_digest(manifest.encoder.name, settings) != manifest.encoder.sha256:
            raise InvalidBundle(f"The bundle was trained on other weights than this {manifest.encoder.name}.")
        self.manifest = manifest
        self._encoder = PictureEncoder(manifest.encoder.name, settings)
        self.encoder, self.input_size = self._encoder.tower, self._encoder.tower.side
        self.language_model = self._encoder.language_model
        self.ranker = Ranker(self.language_model, settings)
        describers = [read_adapter(folder / entry.file) for entry in manifest.describers]
        self._adapters_of = lru_cache(_TEAMS_KEPT)(lambda team: Adapters([describers[k] for k in team]))
        self._lister = manifest.keywords and Adapters([read_adapter(folder / manifest.keywords)])
        with safe_open(folder / WEIGHTS, "numpy") as tensors:
            self._probes = {name: tensors.get_tensor(f"probe.{name}") for name in PROBES}

    def describes_at_length(self) -> bool:
        return len(self.manifest.describers) > 1

    def has_keywords(self) -> bool:
        return bool(self._lister)

    def keywords(self, picture: EncodedPicture, options: CaptionOptions) -> list[str]:
        wording = self._wording(picture, options)
        listed = self._listed(picture)
        if wording.is_common_word:  # there are people in the picture
            listed = [keyword for keyword in listed if not any(map(self._is_name, keyword.split()))]
        return list(dict.fromkeys(filter(None, map(wording.keyword, listed))))

    def check(self, options: CaptionOptions) -> None:
        wording_for(options, self.manifest).check()

    def encode(self, pixels: NDArray[np.uint8]) -> list[EncodedPicture]:
        return self._encoder.encode(pixels)

    def propose(self, pictures: Sequence[EncodedPicture], options: CaptionOptions) -> list[list[Proposal]]:
        return [self._propose(picture, options) for picture in pictures]

    def score(self, picture: EncodedPicture, texts: Sequence[str]) -> list[float]:
        return [
            self.ranker.evidence(picture, text).score(self.manifest.ranker)
            + self._probe("claims", self.ranker.text_vector(text))
            for text in texts
        ]

    def is_describable(self, picture: EncodedPicture) -> bool:
        return self._probe("noise", picture.vector) <= 0

    def embedding(self, picture: EncodedPicture) -> Floats:
        return picture.vector

    def propose_against(
        self, picture: EncodedPicture, look_alike: EncodedPicture, options: CaptionOptions
    ) -> list[Proposal]:
        describer, wording = options.describer or _PLAIN, self._wording(picture, options)
        found = self._search(picture, look_alike, [describer], wording)
        texts = [text for k, drafts in found for text in self._candidates(k, drafts, wording, _CONTRASTED)]
        # Look-alike products differ in their lettering, which a describer seldom offers unasked.
        subject = min(texts, key=len, default="")
        if describer == _PLAIN and subject and '"' not in subject and not ends_with_a_person(subject):
            asked = options.model_copy(update={"prefix": f'{subject.removesuffix(".")} labeled "'})
            quoting = replace(wording, options=asked)
            for _, drafts in self._search(picture, None, [describer], quoting):
                texts += [
                    text
                    for d in drafts[:1]
                    if d.text.endswith(('".', '."')) and (text := quoting.write(d.text))
                ]
        return self._ranked(picture, [(describer, text) for text in texts])

    def match(self, pictures: Sequence[EncodedPicture], texts: Sequence[str]) -> Floats:
        vectors = np.stack([picture.vector for picture in pictures])
        return np.asarray(vectors @ np.stack([self.ranker.text_vector(text) for text in texts]).T)

    def lead_gain(self, leads: Floats) -> Floats:
        gains: Floats = _LEAD_WEIGHT * leads.clip(max=_ENOUGH_LEAD)
        return gains

    def _propose(self, picture: EncodedPicture, options: CaptionOptions) -> list[Proposal]:
        """Plain alt text has a search of its own: rounding could else make it depend on `diverse`."""
        wording = self._wording(picture, options)
        texts = self._written(picture, [options.describer or _PLAIN], wording)
        others = range(len(self.manifest.describers))[_PLAIN + 1 :]
        if others and options.describer is None and (options.diverse or options.n or not texts):
            texts += self._written(picture, others, wording)
        return self._ranked(picture, texts)

    def _written(
        self, picture: EncodedPicture, team: Sequence[int], wording: Wording
    ) -> list[tuple[int, str]]:
        key = (*team, wording.options.search_only())
        if key not in picture.searches:
            found = self._search(picture, None, team, wording)
            # Every beam of a describer may have run into doubtful lettering, or a word that it may not say.
            if silent := [
                k for k in team if not any(drafts for describer, drafts in found if describer == k)
            ]:
                wider = wording.options.model_copy(update={"beam_size": max(_RESCUE_BEAM, wording.beam_size)})
                found += self._search(picture, None, silent, replace(wording, options=wider, may_quote=False))
            picture.searches[key] = [
                (k, text) for k, drafts in found for text in self._candidates(k, drafts, wording)
            ]
        return list(picture.searches[key])

    def _wording(self, picture: EncodedPicture, options: CaptionOptions) -> Wording:
        has_people = self._probe("people", picture.vector) > 0
        return wording_for(options, self.manifest, self._is_common_word if has_people else None)

    def _ranked(self, picture: EncodedPicture, texts: Sequence[tuple[int, str]]) -> list[Proposal]:
        """`texts` have their describers. The best caption is plain alt text, if there is any."""
        bonus = self.manifest.search.word_bonus
        proposals = [
            Proposal(text, k, bonus * len(text.split()) - _NEVER_FIRST * (k != _PLAIN))
            for k, text in dict.fromkeys(keeping_own_words(texts, self.manifest.search.own_words))
        ]
        return sorted(proposals, key=lambda one: -(self.score(picture, [one.text])[0] + one.preference))

    def _candidates(self, describer: int, drafts: list[Draft], wording: Wording, least: int = 1) -> list[str]:
        """The likeliest sentences of one search. Plain alt text may also drop its doubtful details."""
        count = max(least, self.manifest.describers[describer].candidates)
        texts = [
            draft.text for draft in drafts[:count] if draft.log_prob >= drafts[0].log_prob - _LIKELY_MARGIN
        ]
        if describer == _PLAIN and texts:
            texts += shortenings(texts[0])
        return list(filter(None, map(wording.write, texts)))

    def _search(
        self,
        picture: EncodedPicture,
        look_alike: EncodedPicture | None,
        wanted: Sequence[int],
        wording: Wording,
    ) -> list[tuple[int, list[Draft]]]:
        """Each wanted describer's sentences, once for each of its strengths."""
        groups = [(k, strength) for k in wanted for strength in self.manifest.describers[k].strengths]
        adapters, strengths = (
            self._adapters_of(tuple(wanted)),
            np.zeros((len(groups), len(wanted)), np.float32),
        )
        for row, (describer, strength) in enumerate(groups):
            strengths[row, wanted.index(describer)] = strength
        model = self.language_model

        def beams_on(seen: EncodedPicture) -> Beams:
            return Beams(model, adapters, seen.cache, strengths, model.tokens(wording.opening))

        beams: Stepper = beams_on(picture)
        if look_alike:
            beams = Contrast(beams, beams_on(look_alike), model.starts_word)
        wants_more = look_alike or any(self.manifest.describers[k].candidates > 1 for k in wanted)
        margin = _RUNNER_UP_MARGIN if wants_more else 0
        found = beam_search(beams, model.text, model.token("."), wording, margin)
        return [(describer, drafts) for (describer, _), drafts in zip(groups, found, strict=True)]

    def _listed(self, picture: EncodedPicture) -> list[str]:
        assert self._lister
        model = self.language_model
        beams = Beams(model, self._lister, picture.cache, np.ones((1, 1), np.float32), [])
        return list_keywords(beams, model.tokenizer.decode)

    def _is_name(self, word: str) -> bool:
        """The tokenizer knows "Einstein" whole, and "einstein" only in pieces."""
        return len(self.language_model.tokens(word.title())) < len(self.language_model.tokens(word))

    def _probe(self, name: str, vector: Floats) -> float:
        weights = self._probes[name]
        return float(vector @ weights[:-1] + weights[-1])

    def _is_common_word(self, word: str) -> bool:
        return len(self.language_model.tokens(word)) == 1


def base_digest(name: str, settings: Settings) -> str:
    published = ENCODERS[name].hub_file
    return published.sha256 if published else digest_of(encoder_weights(name, settings))
