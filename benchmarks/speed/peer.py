"""SmolVLM in transformers, asked for one sentence in the fastest way that is still fair to it."""

import io
from dataclasses import dataclass

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor, logging

from benchmarks.speed.photos import median_ms, web_photos
from grouptalk.settings import Settings, cpu_quota

_MAX_TOKENS = 40


@dataclass(frozen=True)
class PeerModel:
    repository: str
    prompt: str


SMOLVLM_256M = PeerModel(
    "HuggingFaceTB/SmolVLM-256M-Instruct", "Write a one-sentence caption for this image."
)
SMOLVLM_500M = PeerModel(
    "HuggingFaceTB/SmolVLM-500M-Instruct", "Provide a one-sentence caption for the provided image."
)


class Peer:
    """Greedy search on one tile, to the end of the first sentence. It pays for no HTTP."""

    def __init__(self, model: PeerModel, dtype: str) -> None:
        self.dtype = dtype
        # By default a photo is enlarged and split into as many as 17 tiles.
        self._processor = processor = AutoProcessor.from_pretrained(
            model.repository, do_image_splitting=False, size={"longest_edge": 512}
        )
        self._model = AutoModelForImageTextToText.from_pretrained(
            model.repository, dtype=dtype, attn_implementation="sdpa"
        )
        question = [{"type": "image"}, {"type": "text", "text": model.prompt}]
        self._prompt = processor.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True
        )
        self._stops = processor.tokenizer.convert_tokens_to_ids([".", '."', '".', "<end_of_utterance>"])

    @torch.inference_mode()
    def caption(self, photo: bytes) -> str:
        image = Image.open(io.BytesIO(photo)).convert("RGB")
        inputs = self._processor(text=self._prompt, images=[image], return_tensors="pt")
        tokens = self._model.generate(
            **inputs.to(self._model.dtype),
            max_new_tokens=_MAX_TOKENS,
            do_sample=False,
            eos_token_id=self._stops,
        )
        written = tokens[0, inputs["input_ids"].shape[1] :]
        return self._processor.decode(written, skip_special_tokens=True).strip()


def fastest_peer(model: PeerModel) -> Peer:
    """The one that is both timed and scored: the faster of fp32 and, where the CPU has it, bf16."""
    logging.disable_progress_bar()
    torch.set_num_threads(Settings().threads or cpu_quota())
    if not torch.cpu._is_avx512_bf16_supported():  # emulated, it takes minutes
        return Peer(model, "float32")
    photos = web_photos(4)
    peers = (Peer(model, dtype) for dtype in ("float32", "bfloat16"))
    return min(peers, key=lambda peer: median_ms(peer.caption, photos))
