"""One optimiser step after another: likelihood, the ranking objective, the adversarial term and imitation."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from grouptalk.families.lstm.rules import Rules
from grouptalk.families.lstm.vocabulary import END, Vocabulary
from grouptalk_models.families.lstm.contest import ENTRIES, Contest, expected_loss
from grouptalk_models.families.lstm.corpus import Batch, Corpus, Habits, presence
from grouptalk_models.families.lstm.corpus import pad as pad_words
from grouptalk_models.families.lstm.generation import generate
from grouptalk_models.families.lstm.imitation import Imitation
from grouptalk_models.families.lstm.network import CaptionModel, Describer
from grouptalk_models.families.lstm.plan import Plan
from grouptalk_models.families.lstm.shortlist import Shortlist, shortlist
from grouptalk_models.training.classifier import SentenceClassifier
from grouptalk_models.training.hardware import mixed_precision
from grouptalk_models.training.ranking import RankingObjective, doubling_weight

Loss = Callable[[], Tensor]

_HEAD_LEARNING_RATE = 3e-3
_SCORING_BATCH = 256
_ANCHORS_PER_STEP, _RENAMED_PER_STEP = 20, 16
_CONTEST_WEIGHT = 8.0  # beside the likelihood of people's captions, which keeps the language sound


class Trainer(nn.Module):
    """Its state and its optimiser's are all that a checkpoint needs."""

    def __init__(
        self,
        model: CaptionModel,
        vocabulary: Vocabulary,
        corpus: Corpus,
        rules: Rules,
        plan: Plan,
        imitation: Imitation | None = None,
    ) -> None:
        super().__init__()
        self.model, self.corpus, self.rules, self.plan, self.imitation = model, corpus, rules, plan, imitation
        self.vocabulary, sizes = vocabulary, model.architecture
        self.base = copy.deepcopy(model.describers[0]).requires_grad_(False)  # what each seed starts from
        self.head = RankingObjective(
            sizes.embed_dim, sizes.image_dim, bidirectional=plan.objectives.bidirectional
        )
        self.to(model.device)
        self.shared = [*model.trunk.parameters(), model.embedding, model.word_bias]
        self.optimizer = torch.optim.AdamW(
            [
                {"params": self.shared, "share": 1.0},
                {"params": model.get_submodule("describers").parameters(), "share": plan.describer_rate},
                {"params": self.head.parameters(), "lr": _HEAD_LEARNING_RATE},
            ],
            betas=(0.9, 0.98),
            weight_decay=0.0 if imitation else 0.05,
            fused=True,
        )
        self.new_words = 0
        # For the base's later describers: where in each caption they start to learn. See `first_novelties`.
        self.learns_from: dict[int, Tensor] = {}
        self.habits: Habits | None = None  # without them, the describers find their own

    def train_on(
        self,
        describer: int,
        rows: Tensor,
        rate: Callable[[float], float],
        *,
        ranking: float | None = None,
        corpus: Corpus | None = None,
        contest: Contest | None = None,
        batch_size: int | None = None,
    ) -> float:
        """Take a describer once through the captions in `rows`; returns the mean loss per word.

        `rate` gives the learning rate from the share of the rows done. `ranking` is how far the ranking
        objective's schedule has come, from 0 to 1; None leaves the added terms out. A `contest`
        is spread over the steps. `corpus` holds the same captions, with images seen in another way.
        """
        corpus, objectives = corpus or self.corpus, self.plan.objectives
        network = self.model.describers[describer]
        weight = 0.0 if ranking is None else doubling_weight(objectives.ranking_weight, ranking)
        is_adversarial = ranking is not None and objectives.adversarial_weight > 0
        discriminator = self._discriminator(network) if is_adversarial else None
        batches = self.corpus.batches(
            rows, batch_size or self.plan.batch_size, alike=weight > 0 and objectives.similar_batches
        )
        rehearsals = self._rehearsals(describer, len(batches))
        contested = _contest_batches(contest, len(batches)) if contest else []
        # Dropout would drown the differences between a contest's entries.
        self.model.set_dropout(0.0 if contest else self.plan.dropout)
        self.train()
        losses = []
        for step, batch_rows in enumerate(batches):
            with mixed_precision(self.model.device):
                batch = corpus.batch(batch_rows)
                logits, words = self.predict(self.model, network, batch)
                shares = word_losses(logits, words, batch) / batch.present.sum()
                losses.append(shares.sum().item())
                if describer in self.learns_from:
                    is_learned = (
                        torch.arange(shares.shape[1]) >= self.learns_from[describer][batch_rows, None]
                    )
                    shares = shares * is_learned.to(shares.device)
                loss = shares.sum()
                if weight or discriminator:
                    loss = loss + self.added_terms(logits, words, batch, weight, discriminator)
                if contest and len(contested[step]):
                    loss = loss + self._contest_loss(network, contest, contested[step])
                for rehearse in rehearsals[step]:
                    loss = loss + rehearse()
            self._descend(loss, rate((step + 0.5) / len(batches)))
        return fmean(losses)

    def train_head(self, steps: int) -> None:
        """Teach the ranking head on people's captions, before a describer is asked to please it."""
        size = self.plan.batch_size
        for rows in self.corpus.batches(self.corpus.draw(steps * size), size):
            with mixed_precision(self.model.device):
                batch = self.corpus.batch(rows)
                embedded = self.model.embed(batch.words).detach()
                loss = self.head.head_loss(embedded, batch.present, batch.images, batch.owners)
            self._descend(loss, 0.0)

    def predict(
        self, model: CaptionModel, network: Describer, batch: Batch, words: Shortlist | None = None
    ) -> tuple[Tensor, Shortlist]:
        """Logits (batch, time, shortlist) for each word of the batch, given the words before it."""
        hints = model.ranker.hints(batch.images.detach())
        words = words or shortlist(batch.words, hints, newest=self.new_words)
        before = pad(batch.words[:, :-1], (1, 0), value=END)
        queries, _ = network(model.embed(before), model.context(batch.images))
        return model.logits(queries, hints[:, words.numbers], words.numbers, words.boost), words

    def added_terms(
        self,
        logits: Tensor,
        words: Shortlist,
        batch: Batch,
        weight: float,
        discriminator: SentenceClassifier | None = None,
    ) -> Tensor:
        """The word probabilities index the embedding table softly, which lets gradients through."""
        soft = logits.softmax(dim=-1) @ self.model.embed(words.numbers).detach()
        loss = soft.new_zeros((), dtype=torch.float32)
        if weight:
            loss = weight * self.head.describer_loss(soft, batch.present, batch.images, batch.owners)
        if discriminator:
            as_human = torch.ones_like(batch.owners)
            fooled = cross_entropy(discriminator(soft, batch.present), as_human)
            loss = loss + self.plan.objectives.adversarial_weight * fooled
        return loss

    def learn_shared_layers(self, learn: bool) -> None:
        """Moving them for one describer disturbs the others."""
        for parameter in self.shared:
            parameter.requires_grad_(learn)

    @torch.no_grad()
    def losses_by_word(self, network: Describer, corpus: Corpus, rows: Tensor) -> Tensor:
        """(rows, time), on the CPU."""
        self.eval()
        losses = torch.zeros(len(rows), corpus.words.shape[1])
        with mixed_precision(self.model.device):
            for part in corpus.lengths(rows).argsort(stable=True).split(_SCORING_BATCH):
                batch = corpus.batch(rows[part])
                logits, words = self.predict(self.model, network, batch)
                losses[part, : batch.words.shape[1]] = word_losses(logits, words, batch).cpu()
        return losses

    @torch.no_grad()
    def embedded(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """Padded sentences as a classifier takes them."""
        words = words.to(self.model.device, torch.int64)
        return self.model.embed(words), presence(words)

    def _discriminator(self, network: Describer) -> SentenceClassifier:
        """A fresh classifier that tells this describer's captions (0) from people's (1)."""
        rows = self.corpus.draw(self.plan.generated_images)
        generated = generate(self.model, network, self.corpus.images(rows), self.rules, beam_size=1)
        human = [words[words != END].tolist() for words in self.corpus.words[rows]]
        labels = torch.arange(2, device=self.model.device).repeat_interleave(len(rows))
        discriminator = SentenceClassifier(self.model.architecture.embed_dim, 2).to(self.model.device)
        discriminator.fit(*self.embedded(pad_words([*generated, *human])), labels, epochs=2)
        return discriminator

    def _rehearsals(self, describer: int, steps: int) -> list[list[Loss]]:
        """For each step, losses on what the base model says: of anchors, and with new names for old."""
        if self.imitation is None:
            return [[]] * steps
        teacher, network = self.imitation.teacher, self.model.describers[describer]
        teachers_network = teacher.describers[describer]

        def imitate(batch: Batch) -> Tensor:
            logits, words = self.predict(self.model, network, batch)
            with torch.no_grad():
                wanted, _ = self.predict(teacher, teachers_network, batch, words)
            return cross_entropy(logits[batch.present], wanted[batch.present].float().softmax(dim=-1))

        def learn(batch: Batch) -> Tensor:
            return word_losses(*self.predict(self.model, network, batch), batch).sum() / batch.present.sum()

        anchors = self.imitation.draw(steps * _ANCHORS_PER_STEP)
        said = generate(teacher, teachers_network, anchors, self.rules, beam_size=1)
        losses: list[list[Loss]] = [[partial(imitate, batch)] for batch in _dealt(said, anchors, steps)]
        if self.imitation.renaming:
            images, swaps = self.imitation.renaming.draw(steps * _RENAMED_PER_STEP)
            said = generate(teacher, teachers_network, images, self.rules, beam_size=1)
            renamed = [
                tuple(swap.get(word, word) for word in words) for words, swap in zip(said, swaps, strict=True)
            ]
            changed = [row for row in range(len(said)) if renamed[row] != said[row]]
            for of_step, batch in zip(
                losses, _dealt([renamed[row] for row in changed], images[changed], steps), strict=False
            ):
                of_step.append(partial(learn, batch))
        return losses

    def _contest_loss(self, network: Describer, contest: Contest, images: Tensor) -> Tensor:
        batch = contest.entries.batch((images[:, None] * ENTRIES + torch.arange(ENTRIES)).flatten())
        log_probs = (
            -word_losses(*self.predict(self.model, network, batch), batch).sum(dim=1).view(-1, ENTRIES)
        )
        return _CONTEST_WEIGHT * expected_loss(log_probs, contest.rewards[images].to(log_probs.device))

    def _descend(self, loss: Tensor, rate: float) -> None:
        for group in self.optimizer.param_groups:
            if "share" in group:
                group["lr"] = rate * group["share"]
        loss.backward()
        nn.utils.clip_grad_norm_([p for g in self.optimizer.param_groups for p in g["params"]], 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()


def _dealt(sentences: Sequence[Sequence[int]], images: Tensor, count: int) -> list[Batch]:
    """Sentences with their images, in up to `count` batches."""
    if not sentences:
        return []
    every = torch.arange(len(sentences))
    corpus = Corpus(pad_words(sentences), every, torch.ones(len(every)), images.__getitem__)
    return [corpus.batch(rows) for rows in every.tensor_split(min(count, len(every)))]


def _contest_batches(contest: Contest, count: int) -> list[Tensor]:
    """The contest's images in `count` parts, each with sentences of much the same length."""
    parts = contest.entries.lengths().view(-1, ENTRIES).amax(dim=1).argsort().tensor_split(count)
    return [parts[index] for index in torch.randperm(count)]


def word_losses(logits: Tensor, words: Shortlist, batch: Batch) -> Tensor:
    """Negative log-likelihoods (batch, time), zero on the padding."""
    losses = cross_entropy(logits.flatten(0, 1), words.targets.flatten(), reduction="none")
    return losses.view_as(batch.words) * batch.present
