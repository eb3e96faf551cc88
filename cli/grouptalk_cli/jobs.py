"""`grouptalk job`: the training jobs of a server."""

import time
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Exit, Typer

from grouptalk_cli.backends import open_backend
from grouptalk_cli.common_options import AsJson, Server
from grouptalk_cli.models import show_scores
from grouptalk_cli.terminal import show, show_json, show_table, tell

app = Typer(help="List, watch, cancel and delete training jobs.", no_args_is_help=True)

JobId = Annotated[str, Argument(metavar="ID")]


@app.command("list")
def list_jobs(as_json: AsJson = False, server: Server = None) -> None:
    """List the jobs, newest first."""
    jobs = list(open_backend(server).jobs())
    if as_json:
        show_json(*jobs)
        return
    rows = [
        [job["id"], _model(job), job["status"], f"{job['progress']:.0%}", job["created_at"][:19]]
        for job in jobs
    ]
    show_table(["ID", "MODEL", "STATUS", "PROGRESS", "SUBMITTED (UTC)"], rows)


@app.command("show")
def show_job(job_id: JobId, as_json: AsJson = False, server: Server = None) -> None:
    """Show a job's state, and its verdict once it is done."""
    _describe(open_backend(server).job(job_id), as_json)


@app.command()
def watch(job_id: JobId, as_json: AsJson = False, server: Server = None) -> None:
    """Follow a job to its end. The exit status is 0 only if it succeeds."""
    follow(open_backend(server).job, job_id, as_json)


@app.command()
def cancel(job_id: JobId, server: Server = None) -> None:
    """Stop a queued or running job."""
    open_backend(server).cancel(job_id)
    show(f"Job {job_id} is cancelled.")


@app.command()
def delete(job_id: JobId, server: Server = None) -> None:
    """Delete a job that has ended. The model that it made stays."""
    open_backend(server).delete_job(job_id)
    show(f"Job {job_id} is deleted.")


def follow(fetch: Callable[[str], dict[str, Any]], job_id: str, as_json: bool) -> None:
    from grouptalk_cli.progress import ProgressBar

    reason = None
    try:
        with ProgressBar() as bar:
            while (job := fetch(job_id))["status"] in ("queued", "running"):
                if job["waiting"] and job["waiting"]["code"] != "starting" and job["waiting"] != reason:
                    reason = job["waiting"]
                    tell(reason["message"])
                bar.update(job["stage"] or job["status"], job["progress"], job["seconds_left"])
                time.sleep(1)
    except KeyboardInterrupt:
        tell(f"The job goes on. `grouptalk job cancel {job_id}` stops it.")
        raise
    _describe(job, as_json)
    raise Exit(0 if job["status"] == "succeeded" else 1)


def show_result(job: dict[str, Any]) -> None:
    from grouptalk.training import FEWEST_TO_JUDGE, JobMetrics

    metrics = JobMetrics(**job["metrics"])
    show(f"Verdict: {metrics.verdict}. {metrics.explanation}")
    for warning in job.get("warnings", []):  # a server of release 0.1.0 gives none
        show(f"Warning: {warning['message']}")
    if metrics.is_of_names:
        show(f"Learned from {metrics.training_images:,} photos: {', '.join(metrics.new_words)}.")
    else:
        show(f"Trained on {metrics.training_images:,} photos; scored on {metrics.held_out_images:,} more.")
    if metrics.is_of_names or metrics.held_out_images >= FEWEST_TO_JUDGE:
        show_scores(({"BEFORE": metrics.before} if metrics.before else {}) | {"AFTER": metrics.after})


def _model(job: dict[str, Any]) -> str:
    return f"{job['name']}:{job['model']['version']}" if job["model"] else str(job["name"])


def _describe(job: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(job)
        return
    stage = (
        f", {job['progress']:.0%}, in stage {job['stage']}"
        if job["status"] == "running" and job["stage"]
        else ""
    )
    show(f"Job {job['id']} for {_model(job)}: {job['status']}{stage}.")
    for reason in filter(None, [job["waiting"], job["error"]]):
        show(reason["message"])
    if job["metrics"]:
        show_result(job)
