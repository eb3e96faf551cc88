"""`grouptalk model`: versions, and which one is live."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from grouptalk.errors import Conflict, InvalidOptions
from grouptalk_cli.backends import open_backend
from grouptalk_cli.common_options import AsJson, Promote, Server
from grouptalk_cli.terminal import show, show_json, show_table

app = Typer(help="List, promote, download, import and delete models.", no_args_is_help=True)

# --json has them all.
_MAIN_SCORES = (
    "cider",
    "bleu_1",
    "bleu_4",
    "rouge_l",
    "mbleu_4",
    "div_2",
    "right_name",
    "wrong_name",
    "stray_name",
)

Reference = Annotated[str, Argument(metavar="NAME[:VERSION]")]


@app.command("list")
def list_models(as_json: AsJson = False, server: Server = None) -> None:
    """List every model's versions."""
    models = list(open_backend(server).models())
    if as_json:
        show_json(*models)
    else:
        _show_versions([version for model in models for version in model["versions"]])


@app.command("show")
def show_model(reference: Reference, as_json: AsJson = False, server: Server = None) -> None:
    """Show a version's scores and describers; the live version, unless one is named."""
    from grouptalk.bundles.catalog import missing_version

    name, number = _split(reference)
    model = open_backend(server).model(name)
    number = model["live"] if number is None else number
    version = next((version for version in model["versions"] if version["version"] == number), None)
    if version is None:
        raise missing_version(name, number)
    if as_json:
        show_json(version)
        return
    _show_versions([version])
    for describer in version["describers"]:
        show(f"Describer {describer['describer']}: {describer['description']}")
    if version["scores"]:
        show_scores({"VALUE": version["scores"]})


@app.command()
def promote(reference: Annotated[str, Argument(metavar="NAME:VERSION")], server: Server = None) -> None:
    """Make a version live. An older one rolls the model back."""
    name, number = _split(reference)
    if number is None:
        raise InvalidOptions(f"Name the version to make live, as in {name}:2.")
    open_backend(server).promote(name, number)
    show(f"{name}:{number} is live.")


@app.command()
def download(
    reference: Reference,
    output: Annotated[
        Path | None,
        Option(metavar="FILE", dir_okay=False, help="Where to save it; NAME-VERSION.zip by default."),
    ] = None,
    server: Server = None,
) -> None:
    """Save a version as a zip, which another server can import."""
    from grouptalk_cli.files import replacing

    name, number = _split(reference)
    backend = open_backend(server)
    number = backend.model(name)["live"] if number is None else number
    output = output or Path(f"{name}-{number}.zip")
    if output.exists():
        raise Conflict(f"{output} exists already. Remove it, or name another file with --output.")
    with replacing(output) as file:
        backend.download(name, number, file)
    show(output)


@app.command("import")
def import_model(
    archive: Annotated[Path, Argument(metavar="FILE", exists=True, dir_okay=False)],
    name: Annotated[str, Option(help="The model to make, or to make the next version of.")],
    promote: Promote = False,
    server: Server = None,
) -> None:
    """Add a downloaded zip as a name's next version."""
    show_new_version(open_backend(server).import_bundle(name, archive, promote=promote))


@app.command()
def delete(
    reference: Reference,
    all_versions: Annotated[
        bool, Option("--all", help="Delete every version of NAME, the live one too.")
    ] = False,
    server: Server = None,
) -> None:
    """Delete a version that is not live, or a whole model."""
    name, number = _split(reference)
    if all_versions != (number is None):
        raise InvalidOptions(f"Give either one version, as in {name}:2, or the name alone with --all.")
    open_backend(server).delete(name, number)
    show(f"{reference} is deleted.")


def show_new_version(version: dict[str, Any]) -> None:
    reference = f"{version['name']}:{version['version']}"
    state = "live." if version["live"] else f"ready. `grouptalk model promote {reference}` makes it live."
    show(f"{reference} is {state}")


def show_scores(columns: dict[str, dict[str, float]]) -> None:
    rows = [
        [name, *(f"{scores[name]:.2f}" if name in scores else "" for scores in columns.values())]
        for name in _MAIN_SCORES
    ]
    show_table(["SCORE", *columns], [row for row in rows if any(row[1:])])


def _show_versions(versions: list[dict[str, Any]]) -> None:
    rows = [
        [
            f"{version['name']}:{version['version']}",
            "live" if version["live"] else "",
            version["encoder"],
            len(version["describers"]),
            f"{version['scores']['cider']:.1f}" if "cider" in version["scores"] else "",
            (version["created_at"] or "shipped")[:19],
        ]
        for version in versions
    ]
    show_table(["MODEL", "STATE", "ENCODER", "DESCRIBERS", "CIDER", "MADE (UTC)"], rows)


def _split(reference: str) -> tuple[str, int | None]:
    from grouptalk.bundles.catalog import parse_reference

    parsed = parse_reference(reference)
    if parsed is None:
        raise InvalidOptions(
            f"{reference!r} is not a model. Give a name, or a name and version such as birds:2."
        )
    return parsed
