"""A vision-language model at work: K adapters write, and a ranker that wrote nothing chooses."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from grouptalk.encoders import ENCODERS, encoder_weights
from grouptalk.encoders.weights import digest_of
from grouptalk.errors import InvalidBundle
from grouptalk.families.base import Floats, Model, Proposal
from grouptalk.families.manifest import WEIGHTS
from grouptalk.families.vlm.encoding import EncodedPicture, PictureEncoder
from grouptalk.families.vlm.language_model import Adapters, Beams, read_adapter
from grouptalk.families.vlm.manifest import PROBES, VlmManifest
from grouptalk.families.vlm.ranker import Ranker
from grouptalk.families.vlm.search import Contrast, Draft, Stepper, beam_search
from grouptalk.families.vlm.wording import Wording
from grouptalk.options import CaptionOptions
from grouptalk.settings import Settings

_RESCUE_BEAM = 4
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
        self._adapters = Adapters([read_adapter(folder / entry.file) for entry in manifest.describers])
        tensors = load_file(folder / WEIGHTS)
        self._probes = {name: tensors[f"probe.{name}"] for name in PROBES}

    def at_work(self) -> AbstractContextManager[object]:
        return self.encoder.at_work()

    def check(self, options: CaptionOptions) -> None:
        Wording(options, self.manifest.search).check()

    def encode(self, pixels: NDArray[np.uint8]) -> list[EncodedPicture]:
        return self._encoder.encode(pixels)

    def propose(self, pictures: Sequence[EncodedPicture], options: CaptionOptions) -> list[list[Proposal]]:
        return [self._propose(picture, None, options) for picture in pictures]

    def score(self, picture: EncodedPicture, texts: Sequence[str]) -> list[float]:
        return [self.ranker.evidence(picture, text).score(self.manifest.ranker) for text in texts]

    def is_describable(self, picture: EncodedPicture) -> bool:
        return not self._shows("noise", picture)

    def embedding(self, picture: EncodedPicture) -> Floats:
        return picture.vector

    def propose_against(
        self, picture: EncodedPicture, look_alike: EncodedPicture, options: CaptionOptions
    ) -> list[Proposal]:
        return self._propose(picture, look_alike, options)

    def match(self, pictures: Sequence[EncodedPicture], texts: Sequence[str]) -> Floats:
        vectors = np.stack([picture.vector for picture in pictures])
        return np.asarray(vectors @ np.stack([self.ranker.text_vector(text) for text in texts]).T)

    def lead_gain(self, leads: Floats) -> Floats:
        gains: Floats = _LEAD_WEIGHT * leads.clip(max=_ENOUGH_LEAD)
        return gains

    def _propose(
        self, picture: EncodedPicture, look_alike: EncodedPicture | None, options: CaptionOptions
    ) -> list[Proposal]:
        defaults, describers = self.manifest.search, self.manifest.describers
        is_common_word = self._is_common_word if self._shows("people", picture) else None
        wording = Wording(options, defaults, is_common_word)
        wanted = range(len(describers)) if options.describer is None else [options.describer]
        found = self._search(picture, look_alike, wanted, wording)
        # Every beam of a describer may have run into doubtful lettering, or into a word that it may not say.
        silent = [k for k in wanted if not any(drafts for describer, drafts in found if describer == k)]
        if silent and look_alike is None:
            wider = options.model_copy(update={"beam_size": max(_RESCUE_BEAM, wording.beam_size)})
            found += self._search(picture, None, silent, replace(wording, options=wider, may_quote=False))

        proposals: dict[tuple[int, str], float] = {}
        for describer, drafts in found:
            for draft in drafts[: defaults.candidates]:
                if draft.log_prob >= drafts[0].log_prob - _LIKELY_MARGIN and (
                    text := wording.write(draft.text)
                ):
                    preference = (
                        describers[describer].preference
                        + defaults.likelihood_weight * (draft.log_prob - drafts[0].log_prob)
                        + defaults.word_bonus * len(text.split())
                    )
                    proposals.setdefault((describer, text), preference)
        return sorted(
            (Proposal(text, describer, preference) for (describer, text), preference in proposals.items()),
            key=lambda proposal: -(self.score(picture, [proposal.text])[0] + proposal.preference),
        )

    def _search(
        self,
        picture: EncodedPicture,
        look_alike: EncodedPicture | None,
        wanted: Sequence[int],
        wording: Wording,
    ) -> list[tuple[int, list[Draft]]]:
        """Each wanted describer's sentences, once for each of its strengths."""
        groups = [(k, strength) for k in wanted for strength in self.manifest.describers[k].strengths]
        strengths = np.zeros((len(groups), self._adapters.count), np.float32)
        for row, (describer, strength) in enumerate(groups):
            strengths[row, describer] = strength
        model = self.language_model

        def beams_on(seen: EncodedPicture) -> Beams:
            return Beams(model, self._adapters, seen.cache, strengths, model.tokens(wording.opening))

        beams: Stepper = (
            Contrast(beams_on(picture), beams_on(look_alike)) if look_alike else beams_on(picture)
        )
        found = beam_search(beams, model.tokenizer.decode, model.token("."), wording)
        return [(describer, drafts) for (describer, _), drafts in zip(groups, found, strict=True)]

    def _shows(self, probe: str, picture: EncodedPicture) -> bool:
        weights = self._probes[probe]
        return bool(picture.vector @ weights[:-1] + weights[-1] > 0)

    def _is_common_word(self, word: str) -> bool:
        return len(self.language_model.tokens(word)) == 1


def base_digest(name: str, settings: Settings) -> str:
    published = ENCODERS[name].hub_file
    return published.sha256 if published else digest_of(encoder_weights(name, settings))
