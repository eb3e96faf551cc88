"""SigLIP2's text tower: the teacher of the shipped rankers, and the papers benchmark's retriever."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch import Tensor
from torch.nn.functional import normalize

from grouptalk.encoders import ENCODERS
from grouptalk_models.training.hardware import mixed_precision

_TOKENS = 64  # it was trained on this padding, and any other gives unrelated vectors
_BATCH_SIZE = 16


def as_prompt(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(". ")


def embed_texts(texts: Sequence[str], cache: Path, device: torch.device) -> Tensor:
    """Unit vectors (texts, 768). Texts that the `cache` file already holds are not embedded again."""
    prompts = [as_prompt(text) for text in texts]
    known: dict[str, np.ndarray] = {}
    if cache.exists():
        with np.load(cache) as stored:
            known = dict(zip(stored["prompts"].tolist(), stored["vectors"], strict=True))
    if missing := sorted({*prompts} - known.keys()):
        known |= zip(missing, _embed(missing, device), strict=True)
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.savez(cache, prompts=list(known), vectors=np.stack(list(known.values())))
    return normalize(torch.from_numpy(np.stack([known[prompt] for prompt in prompts])), dim=1)


@torch.no_grad()
def _embed(prompts: list[str], device: torch.device) -> np.ndarray:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer
    from transformers import SiglipTextModel, logging

    logging.set_verbosity_error()  # it lists each vision weight that the text tower does not use
    source = ENCODERS["siglip2"].hub_file
    tokenizer = Tokenizer.from_file(
        hf_hub_download(source.repository, "tokenizer.json", revision=source.revision)
    )
    tokenizer.enable_truncation(_TOKENS)
    tokenizer.enable_padding(length=_TOKENS, pad_id=0)
    tower = SiglipTextModel.from_pretrained(source.repository, revision=source.revision).to(device).eval()
    tokens = torch.tensor([encoding.ids for encoding in tokenizer.encode_batch(prompts)], device=device)
    with mixed_precision(device):
        batches = track(tokens.split(_BATCH_SIZE), f"Embedding {len(prompts)} texts")
        return torch.cat([tower(input_ids=batch).pooler_output.float().cpu() for batch in batches]).numpy()
