"""The wording of a model that learned its owner's style or language.

Its describers end a caption themselves, after any number of sentences, and no rule of taste corrects them.
"""

import re
from collections.abc import Callable

from grouptalk.families.vlm.manifest import VlmManifest
from grouptalk.families.vlm.wording import END, Wording
from grouptalk.options import CaptionOptions
from grouptalk.text import english
from grouptalk.text.words import count_words

MAX_CAPTION_TOKENS = 1300  # what the picture and a prefix leave of the language model's positions
_TOKENS_PER_WORD = 8  # in some scripts, each letter takes one or more
# The log-probability that the end must have. Any less, and a short caption would always be the likeliest.
_LEAST_END = -1.2
_HALF_A_CHARACTER = "\ufffd"  # a token may hold only some of its bytes
_UNWANTED_MARKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffd]")
_STUTTER = re.compile(r"(\D{2,24})\1\1$")
_LONGEST_REPEAT = 40  # characters
_SENTENCES = re.compile(r'.*(?:(?<=\w\w)[.!?।۔؟]["”]?(?= |$)|[。！？]」?)')
_CLAUSES = re.compile(r".*\w(?=[,;] |[，、；])")


class OwnStyleWording(Wording):
    @property
    def max_tokens(self) -> int:
        return min(_TOKENS_PER_WORD * self._max_words, MAX_CAPTION_TOKENS)

    def allows(self, text: str, added: str, log_prob: float) -> bool:
        if text.endswith(END):
            return log_prob >= _LEAST_END
        text = text.removesuffix(_HALF_A_CHARACTER)
        if _UNWANTED_MARKS.search(text) or self._changes_the_prefix(text):
            return False
        if not self._fits(text) and (self.options.max_words or self.options.max_chars):
            return bool(_SENTENCES.match(text))  # the search goes around a limit until one sentence is whole
        is_loop = len(text) > _LONGEST_REPEAT and text[-_LONGEST_REPEAT:] in text[:-1]
        return self._may_say(text) and not is_loop and not _STUTTER.search(text)

    def is_ended(self, text: str) -> bool:
        return text.endswith(END) or not self._fits(text)

    def write(self, text: str) -> str | None:
        """A text that has grown too long is cut back to its last full stop, or else to its last comma."""
        if not self.is_ended(text):
            return None
        text = text.removesuffix(END).rstrip()
        while text and not self._fits(text):
            cut = _SENTENCES.match(text[:-1]) or _CLAUSES.match(text)
            text = cut[0] if cut else ""
        words = text.rstrip(".").split()
        is_stump = (
            not words or _HALF_A_CHARACTER in text or (self.is_english and words[-1] in english.DANGLING)
        )
        tidied = self._tidied(text)
        return None if is_stump or count_words(tidied) < (self.options.min_words or 0) else tidied


def wording_for(
    options: CaptionOptions, manifest: VlmManifest, is_common_word: Callable[[str], bool] | None = None
) -> Wording:
    kind = OwnStyleWording if manifest.search.own_style else Wording
    return kind(options, manifest.search, is_common_word, is_english=manifest.is_english)
