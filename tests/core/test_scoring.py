import json
import random
import shutil

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from grouptalk.datasets import Example
from grouptalk.errors import InvalidInput
from grouptalk.scoring import accuracy, variety
from grouptalk.scoring.meteor import meteor_scores
from grouptalk.scoring.results_file import read_results


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_those_of_the_coco_scorer(seed):
    rng = random.Random(seed)

    def sentence():
        return " ".join(rng.choices(["a", "dog", "runs", "on", "sand"], k=rng.randint(2, 14)))

    references = {image: [sentence() for _ in range(rng.randint(1, 5))] for image in range(40)}
    candidates = {image: [sentence()] for image in references}
    bleu = Bleu().compute_score(references, candidates, verbose=0)[0]
    wanted = {f"bleu_{order}": score for order, score in enumerate(bleu, start=1)}
    wanted["rouge_l"] = Rouge().compute_score(references, candidates)[0]
    wanted["cider"] = Cider().compute_score(references, candidates)[0]

    as_served = [f"{text.capitalize()}." for (text,) in candidates.values()]
    scores = accuracy(as_served, list(references.values()))
    assert scores == pytest.approx({name: 100 * score for name, score in wanted.items()}, abs=1e-4)


def test_variety_worked_out_by_hand():
    scores = variety([["a dog runs fast", "a dog sits down"]])
    assert scores["mbleu_1"] == pytest.approx(2 / 4)
    assert scores["mbleu_2"] == pytest.approx((2 / 4 * 1 / 3) ** 0.5)
    assert scores["mbleu_4"] == 0
    assert (scores["div_1"], scores["div_2"]) == pytest.approx((6 / 8, 5 / 6))


def test_corpus_mbleu_pools_counts_where_the_papers_mean_does_not():
    scores = variety([["a b c d", "a b c d"], ["a b c d e f g h", "s t u v w x y z"]])
    assert scores["mbleu_1_per_image"] == pytest.approx(1 / 2)
    assert scores["mbleu_1"] == pytest.approx(4 / 12)


@pytest.mark.skipif(not shutil.which("java"), reason="METEOR's scorer needs Java")
def test_meteor_credits_a_synonym():
    same, synonym, wrong = meteor_scores([["A big dog."], ["A large dog."], ["A red bus."]], [["a big dog"]])
    assert same == pytest.approx(100)
    assert wrong + 20 < synonym < same


EXAMPLES = [Example("images/a.jpg", ("x",), id="7"), Example("images/b.jpg", ("y",))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("as_lines", [False, True])
def test_results_are_matched_by_id_or_by_name(tmp_path, encoding, as_lines):
    entries = [{"image_id": "b.jpg", "caption": "A café."}, {"image_id": 7.0, "caption": "NA"}]
    lines = [json.dumps(entry, ensure_ascii=False) for entry in entries]
    file = tmp_path / "results.json"
    file.write_bytes(("\r\n".join(lines) if as_lines else f"[{','.join(lines)}]").encode(encoding))
    warnings = []
    assert read_results(file, EXAMPLES, warnings.append) == ["NA", "A café."]
    assert ["guessed_encoding" in warning for warning in warnings] == [True] * (encoding == "cp1252")


def test_a_result_is_the_answer_and_its_id_may_lack_zeros(tmp_path):
    (file := tmp_path / "results.json").write_text(
        '{"image_id": 42, "text": "Describe it.", "answer": "A dog"}'
    )

    assert read_results(file, [Example("val/000042.jpg", ("x",))], print) == ["A dog"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('[{"image_id": 7, "caption": "x"}]', "no caption for 1 of the 2 images, such as images/b.jpg"),
        ('[{"image_id": 7}]', "Entry 1"),
        (json.dumps([{"image_id": 7, "caption": "A cafÃ©."}]), "Entry 1 .* garbled"),
        ('[{"image_id": 7, "caption": "x"', "line 1: The JSON is broken"),
        (json.dumps([{"image_id": i, "caption": c} for i, c in [(7, "x"), (7, "y"), ("b", "z")]]), "several"),
    ],
)
def test_a_wrong_results_file_is_refused_with_the_reason(tmp_path, content, reason):
    (file := tmp_path / "results.json").write_text(content)
    with pytest.raises(InvalidInput, match=reason):
        read_results(file, EXAMPLES, print)
