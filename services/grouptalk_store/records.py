"""What the store hands out, and the API's bodies. Nothing here needs a database."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from grouptalk.datasets import Dataset
from grouptalk.datasets.problems import Problem, storable
from grouptalk.errors import GroupTalkError
from grouptalk.results import ModelInfo, Notice
from grouptalk.training import JobMetrics, Sample, Stage, TrainingOptions, Verdict

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE = ("queued", "running")
MAX_DATASET_NAME_CHARS = 100

Item = TypeVar("Item")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Page(_Record, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `cursor` for the next page; null on the last.")


def every_item(page_after: Callable[[str | None], Page[Item]]) -> Iterator[Item]:
    page = page_after(None)
    yield from page.items
    while page.next:
        page = page_after(page.next)
        yield from page.items


class Reason(_Record):
    code: str
    message: str

    @classmethod
    def of(cls, error: GroupTalkError) -> Self:
        return cls(code=error.code, message=storable(error.message))


class Findings(_Record):
    layout: str | None = Field(None, description="The form in which the captions were found.")
    images: int = Field(0, description="Usable pictures.")
    captions: int = 0
    names: dict[str, int] = Field({}, description="With `subjects`: each name's usable pictures.")
    problems: list[Problem] = Field([], description="The first of them, when there are many.")
    problem_count: int = 0
    error: Reason | None = Field(None, description="Why the dataset is `invalid`.")
    cannot_train: Reason | None = Field(
        None, description="Why a job on it would be refused, such as its size."
    )

    @classmethod
    def of(cls, dataset: Dataset, error: Reason | None = None, cannot_train: Reason | None = None) -> Self:
        return cls(
            layout=dataset.layout,
            images=len(dataset.examples),
            captions=dataset.caption_count,
            names=dataset.names,
            problems=dataset.problems,
            problem_count=dataset.problem_count,
            error=error,
            cannot_train=cannot_train,
        )


class _DatasetHeading(_Record):
    id: str
    name: str | None = Field(description="As given, or else that of the uploaded file or folder.")
    status: Literal["checking", "ready", "invalid"]
    caption_column: str | None
    subjects: bool = Field(description="Whether each folder is a name, and holds pictures of it.")
    created_at: datetime


class DatasetInfo(Findings, _DatasetHeading):  # the last base's fields come first
    """While it is `checking`, the counts and problems are those of the check before."""


class JobRequest(TrainingOptions):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": "3f2a9c0d41b7e865", "name": "birds"}]}
    )

    dataset: str = Field(max_length=200, description="The id that POST /datasets gave.")
    name: str = Field(max_length=200, description="The model to make, or to make the next version of.")
    base_model: str | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="`name` or `name:3`; null trains from scratch. Left out, the live version of `name`, "
        "or else the server's default model.",
    )
    promote: bool = Field(
        False, description="Make the new version live, unless it is `worse`. A name's first always is."
    )


class JobState(_Record):
    id: str
    status: JobStatus
    stage: Stage | None
    progress: float = Field(description="From 0 to 1; it never goes back.")
    seconds_left: float | None
    waiting: Reason | None = Field(None, description="Why a `queued` job has not started.")
    model: ModelInfo | None = Field(None, description="The version that a `succeeded` job made.")
    metrics: JobMetrics | None = None
    warnings: list[Notice] = Field([], description="What to know before using the version.")
    error: Reason | None = Field(None, description="Why the job `failed`.")


class Job(JobState):
    name: str
    dataset: str
    dataset_name: str | None = Field(description="Null if the dataset has none, or has been deleted.")
    base_model: str | None = Field(examples=["general:1"])
    options: TrainingOptions
    promote: bool
    attempts: int = Field(description="How many times a worker has taken it up.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobEvent(JobState):
    """The job at one moment."""

    points: dict[str, float] = Field(
        description="New points on the curves: `loss`, `mbleu_4`, `classifier_accuracy`."
    )


class IllustratedSample(Sample):
    thumbnail: str = Field(description="A JPEG in base64, which outlives the dataset.")


class Describer(_Record):
    describer: int
    description: str = Field(description="Its measured habits, in a sentence.")


class BundleSummary(_Record):
    digest: str
    family: str = "lstm"  # release 0.1.0 stored none
    encoder: str
    language: str
    describers: list[Describer]
    scores: dict[str, float] = Field(description="On pictures held out from its training.")


class ModelVersion(BundleSummary):
    name: str
    version: int
    live: bool
    job: str | None = Field(description="The job that made it, if one did.")
    verdict: Verdict | None = Field(None, description="That of its training, if it was trained here.")
    explanation: str | None = Field(None, description="The verdict's reason.")
    created_at: datetime | None = Field(description="Null for a shipped model.")


class Truth(_Record):
    """How a model's best captions were judged, blind and by a model. Shipped models share the pictures."""

    pictures: int
    usable: float = Field(description="The share that are true and say what the picture mainly shows.")
    false: float = Field(description="The share with a wrong statement.")


class Model(_Record):
    name: str
    live: int = Field(description="The version that `model=name` uses.")
    shipped: bool
    default: bool = Field(description="Whether a request that names no model gets this one.")
    purpose: str | None = Field(None, description="What a shipped model is good for.")
    truth: Truth | None = Field(None, description="Only of shipped models.")
    versions: list[ModelVersion] = Field(description="Oldest first.")
