"""Evidence on whether a text is true of a picture, from two witnesses that have no adapter.

SigLIP2 knows things and colours, but hardly reads word order or numbers. The base does, so it is
asked how likely the text is as a caption.
"""

from functools import lru_cache

import numpy as np
from sentencepiece import SentencePieceProcessor

from grouptalk.encoders.graphs.siglip import TEXT_TOKENS
from grouptalk.encoders.text import load_text_model
from grouptalk.families.base import Floats
from grouptalk.families.vlm.encoding import RANKER, EncodedPicture
from grouptalk.families.vlm.language_model import LanguageModel
from grouptalk.families.vlm.manifest import Evidence
from grouptalk.settings import Settings

_MAX_TOKENS = 256  # more than the longest text of English that `/rank` takes by default
_UNLIKELY = -4.0  # a token's log-probability
_OPENING_TOKENS = 2  # which are a matter of style
_REMEMBERED_TEXTS = 2048


class Ranker:
    def __init__(self, language_model: LanguageModel, settings: Settings) -> None:
        self._base, self._text_tower = language_model, load_text_model(RANKER, settings)
        self._pieces = SentencePieceProcessor(str(self._text_tower.tokenizer_file))
        self.fingerprint = f"{language_model.fingerprint}-{self._text_tower.fingerprint}"
        self._remembered_vector = lru_cache(_REMEMBERED_TEXTS)(self._vector)

    def evidence(self, picture: EncodedPicture, text: str) -> Evidence:
        """Each text has passes of its own, so that its score never depends on the texts beside it."""
        text = _as_sentence(text)
        if text not in picture.evidence:
            tokens = self._base.tokens(text)[:_MAX_TOKENS]
            expected = self._base.log_probs(picture.cache, tokens[:-1])
            written = expected[np.arange(len(tokens)), tokens]
            picture.evidence[text] = Evidence(
                cosine=float(picture.vector @ self.text_vector(text)),
                log_prob=float(written.sum()),
                surprise=float((_UNLIKELY - written[_OPENING_TOKENS:]).clip(min=0).sum()),
                entropy=float(-(np.exp(expected) * expected).sum()),
                tokens=len(tokens),
            )
        return picture.evidence[text]

    def text_vector(self, text: str) -> Floats:
        """SigLIP2's, which was trained on lower case."""
        return self._remembered_vector(_as_sentence(text).lower().rstrip("."))

    def _vector(self, text: str) -> Floats:
        tokens = [*self._pieces.encode(text)[: TEXT_TOKENS - 1], self._pieces.eos_id()]
        tokens += [self._pieces.pad_id()] * (TEXT_TOKENS - len(tokens))
        vector = self._text_tower.session.run(None, {"tokens": np.array([tokens])})[0][0]
        return np.asarray(vector / np.linalg.norm(vector))


def _as_sentence(text: str) -> str:
    """So that "a dog runs ." scores as "A dog runs." does."""
    text = " ".join(text.split()).rstrip(" .")
    return text[:1].upper() + text[1:] + ("" if text.endswith(('."', "!", "?")) else ".")
