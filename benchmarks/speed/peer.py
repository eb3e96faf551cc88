"""SmolVLM-256M in transformers, asked for one sentence in the fastest way that is still fair to it."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor, logging

from benchmarks.speed.photos import median_ms, web_photos

PEER = "HuggingFaceTB/SmolVLM-256M-Instruct"
_QUESTION = [{"type": "image"}, {"type": "text", "text": "Write a one-sentence caption for this image."}]


@dataclass(frozen=True)
class PeerTime:
    milliseconds: float
    dtype: str
    example: str


def measure_peer(count: int, threads: int) -> PeerTime:
    """The faster of fp32 and, where the CPU has it, bf16. It pays for no HTTP."""
    logging.disable_progress_bar()
    torch.set_num_threads(threads)
    photos = web_photos(count + 1)
    times = [_time(dtype, photos) for dtype in _dtypes()]
    return min(times, key=lambda time: time.milliseconds)


def peer_captions(files: list[Path]) -> list[str]:
    caption = _captioner(_dtypes()[0])
    return [caption(file.read_bytes()) for file in files]


def _dtypes() -> list[str]:
    return ["bfloat16", "float32"] if torch.cpu._is_avx512_bf16_supported() else ["float32"]


def _time(dtype: str, photos: list[bytes]) -> PeerTime:
    caption, sentences = _captioner(dtype), []
    return PeerTime(median_ms(lambda photo: sentences.append(caption(photo)), photos), dtype, sentences[-1])


def _captioner(dtype: str) -> Callable[[bytes], str]:
    # One tile of 512 pixels. By default a photo is enlarged and split into as many as 17.
    processor = AutoProcessor.from_pretrained(PEER, do_image_splitting=False, size={"longest_edge": 512})
    model = AutoModelForImageTextToText.from_pretrained(PEER, dtype=dtype, attn_implementation="sdpa")
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": _QUESTION}], add_generation_prompt=True
    )
    stops = [*map(processor.tokenizer.convert_tokens_to_ids, (".", "<end_of_utterance>"))]

    @torch.inference_mode()
    def caption(photo: bytes) -> str:
        inputs = processor(
            text=prompt, images=[Image.open(io.BytesIO(photo)).convert("RGB")], return_tensors="pt"
        )
        tokens = model.generate(
            **inputs.to(model.dtype), max_new_tokens=40, do_sample=False, eos_token_id=stops
        )
        return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()

    return caption
