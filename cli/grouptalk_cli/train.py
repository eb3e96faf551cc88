"""`grouptalk train`."""

from typing import Annotated

from typer import Option

from grouptalk.errors import InvalidOptions
from grouptalk_cli.backends import RemoteServer
from grouptalk_cli.common_options import AsJson, CaptionColumn, DatasetPath, Promote, Server, Subjects
from grouptalk_cli.jobs import follow, show_result
from grouptalk_cli.models import show_new_version
from grouptalk_cli.terminal import show, show_json, tell
from grouptalk_cli.training.request import TrainingRequest


def train(
    path: DatasetPath,
    name: Annotated[str, Option(help="The model to make, or to make the next version of.")],
    base_model: Annotated[
        str | None,
        Option(
            metavar="NAME[:VERSION]",
            help="The model to start from. Left out: NAME's live version, or else the default model.",
        ),
    ] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from no model at all.")] = False,
    encoder: Annotated[
        str | None,
        Option(metavar="NAME", help="siglip2, resnet50 or vgg16. Must be the base model's, if any."),
    ] = None,
    describers: Annotated[int | None, Option(help="How many describers, K.")] = None,
    epochs: Annotated[
        int | None, Option(help="Passes over the captions; by default, to suit the data.")
    ] = None,
    ranking: Annotated[bool, Option(help="Train an LSTM's captions to tell similar photos apart.")] = True,
    finetune_encoder: Annotated[
        bool, Option("--finetune-encoder", help="Also train a CNN encoder. Slow without a GPU.")
    ] = False,
    language: Annotated[
        str | None, Option(metavar="CODE", help="The captions' language, such as de.")
    ] = None,
    seed: Annotated[int, Option(help="The seed of every random choice.")] = 0,
    caption_column: CaptionColumn = None,
    subjects: Subjects = False,
    promote: Promote = False,
    as_json: AsJson = False,
    server: Server = None,
    detach: Annotated[
        bool, Option("--detach", help="With --server: print the job's id and do not wait.")
    ] = False,
) -> None:
    """Train a model on your photos and captions, or teach it names with --subjects.

    It is published as the next version of NAME. After an interruption, the same command goes on from
    its last checkpoint.
    """
    from grouptalk.bundles.catalog import check_model_name
    from grouptalk.options import validate
    from grouptalk.training import TrainingOptions

    check_model_name(name)
    if from_scratch and base_model:
        raise InvalidOptions("--from-scratch and --base-model contradict each other. Give one.")
    if from_scratch and subjects:
        raise InvalidOptions("--subjects adds names to a base model. Leave out --from-scratch.")
    if detach and not server:
        raise InvalidOptions("--detach needs --server, where the job can go on without this command.")
    shape = {"encoder": encoder, "describers": describers, "language": language}
    method = {"ranking": ranking, "epochs": epochs, "seed": seed, "finetune_encoder": finetune_encoder}
    options = validate(shape | method, TrainingOptions)
    request = TrainingRequest(
        path, caption_column, subjects, name, base_model, from_scratch, options, promote
    )
    if server:
        _train_on_server(request, server, as_json=as_json, detach=detach)
    else:
        _train_here(request, as_json=as_json)


def _train_here(request: TrainingRequest, *, as_json: bool) -> None:
    from grouptalk_cli.training.local import train_here

    made = train_here(request)
    if as_json:
        show_json(made)
    else:
        show_result(made)
        show_new_version(made["model"])


def _train_on_server(request: TrainingRequest, server: str, *, as_json: bool, detach: bool) -> None:
    from grouptalk_cli.training.remote import submit_job

    remote = RemoteServer(server)
    job = submit_job(remote.client, request)
    if not detach:
        tell(f"Submitted job {job['id']}.")
        follow(remote.job, job["id"], as_json)
    elif as_json:
        show_json(job)
    else:
        show(job["id"])
