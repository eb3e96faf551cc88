"""Prints an LSTM model's figures on COCO, as JSON."""

import argparse
import json
from pathlib import Path

from benchmarks.quality import measures
from grouptalk import Captioner
from grouptalk.bundles import Bundle
from grouptalk.captioner import find_model
from grouptalk.datasets import read_dataset
from grouptalk.encoders.features import FeatureExtractor
from grouptalk.scoring import accuracy
from grouptalk.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="captioned COCO photos that the model was not trained on")
    parser.add_argument("--flickr8k", type=Path, help="also score on its test split")
    parser.add_argument("--model", default="general")
    parser.add_argument(
        "--peer", type=int, default=0, metavar="N", help="score SmolVLM on the first N photos"
    )
    parser.add_argument("--work", type=Path, help="a folder to keep features in between runs")
    options = parser.parse_args()

    captioner = Captioner.load(options.model)
    bundle = Bundle.open(find_model(options.model, Settings()).path)
    model, encoder = bundle.load_model(Settings()), bundle.manifest.encoder.name
    cache = options.work and options.work / "features"
    extractor = FeatureExtractor(encoder, Settings(), weights=bundle.encoder_weights, cache=cache)

    examples = read_dataset(options.coco).examples
    files = [options.coco / example.image for example in examples]
    coco = measures.Photos.of(examples, extractor.features(files))
    figures = {
        "coco": measures.captions(model, coco),
        "word_order": measures.word_order(model, coco),
        "twins": measures.twins(model, coco),
        "non_photos": measures.non_photos(captioner),
    }
    if options.flickr8k:
        examples = read_dataset(options.flickr8k).split("test")
        flickr = measures.Photos.of(
            examples, extractor.features([options.flickr8k / e.image for e in examples])
        )
        scores = measures.captions(model, flickr)
        figures["flickr8k"] = {name: scores[name] for name in ("bleu_4", "cider", "mbleu_4", "not_a_photo")}
    if options.peer:
        from benchmarks.speed.peer import SMOLVLM_256M, fastest_peer

        peer = fastest_peer(SMOLVLM_256M)
        files, references = files[: options.peer], coco.references[: options.peer]
        ours = [captioner.caption(file).captions[0].text for file in files]
        figures["peer"] = {
            "ours": accuracy(ours, references),
            "smolvlm": accuracy([peer.caption(file.read_bytes()) for file in files], references),
        }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
