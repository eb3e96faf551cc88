"""Trained models: their versions, and which one is live."""

import json
import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from grouptalk.bundles import SHIPPED_VERSIONS, Bundle, shipped_path
from grouptalk.bundles.bundle import MANIFEST, read_manifest
from grouptalk.bundles.catalog import NAME_PATTERN, check_model_name, missing_model, missing_version
from grouptalk.errors import Conflict, InvalidOptions, Unavailable
from grouptalk.families.manifest import Manifest
from grouptalk.training import JobMetrics
from grouptalk_store.database import Database, insert_if_absent, now
from grouptalk_store.home import Home, flush_to_disk
from grouptalk_store.listing import LISTING, Listing
from grouptalk_store.records import ACTIVE, BundleSummary, Describer, Model, ModelVersion, Page
from grouptalk_store.rows import new_id
from grouptalk_store.tables import JobRow, ModelRow, VersionRow

log = logging.getLogger(__name__)

_JUDGEMENT = {"verdict", "explanation"}  # kept with the version, which outlives its job


class Models:
    def __init__(self, database: Database, home: Home, default_model: str) -> None:
        self._database = database
        self._home = home
        self._default = default_model

    def get(self, name: str) -> Model:
        if name in SHIPPED_VERSIONS:
            return self._shipped(name)
        with self._database.read() as session:
            return self._show(session, _find(session, name))

    def page(self, cursor: str | None = None, limit: int = 100) -> Page[Model]:
        """The shipped models, then the trained ones by name."""
        if cursor and not re.fullmatch(NAME_PATTERN, cursor):
            raise InvalidOptions("cursor must be the `next` of an earlier page.", param="cursor")
        shipped = list(SHIPPED_VERSIONS)
        query = select(ModelRow).where(ModelRow.live_version.is_not(None)).order_by(ModelRow.name)
        if cursor in shipped:
            shipped = shipped[shipped.index(cursor) + 1 :]
        elif cursor:
            shipped, query = [], query.where(ModelRow.name > cursor)
        models = [self._shipped(name) for name in shipped]
        with self._database.read() as session:
            models += [self._show(session, row) for row in session.scalars(query.limit(limit + 1)).all()]
        return Page(items=models[:limit], next=models[limit - 1].name if len(models) > limit else None)

    def bundle(self, name: str, version: int) -> Bundle:
        if name in SHIPPED_VERSIONS:
            if version != SHIPPED_VERSIONS[name]:
                raise missing_version(name, version)
            return Bundle.open(shipped_path(name))
        with self._database.read() as session:
            row = _find_version(session, _find(session, name), version)
        return Bundle.open(self._home.model(name) / row.folder, row.summary["digest"])

    def publish(
        self, name: str, bundle_folder: Path, *, promote: bool = False, metrics: JobMetrics | None = None
    ) -> ModelVersion:
        """Verify a bundle and store it as the name's next version. The folder is left as it is."""
        check_model_name(name)
        with self.staged(bundle_folder) as bundle, self._database.write() as session:
            version = self.add_version(session, name, bundle, promote=promote, metrics=metrics)
        self.save_listing(name)
        return version

    @contextmanager
    def staged(self, bundle_folder: Path) -> Iterator[Bundle]:
        """A verified copy, safely on disk, that `add_version` can move into place in one step."""
        with self._home.scratch() as copy:
            for name in {MANIFEST, *read_manifest(bundle_folder)[0].files}:
                if (bundle_folder / name).is_file():  # else `Bundle.open` names it
                    shutil.copyfile(bundle_folder / name, copy / name)
            bundle = Bundle.open(copy)
            flush_to_disk(*copy.iterdir(), copy)
            yield bundle

    def add_version(
        self,
        session: Session,
        name: str,
        staged: Bundle,
        *,
        promote: bool,
        job: str | None = None,
        metrics: JobMetrics | None = None,
    ) -> ModelVersion:
        """Part of the caller's transaction; call `save_listing` once that is committed."""
        insert_if_absent(session, ModelRow, name=name)
        model = session.get_one(ModelRow, name, with_for_update=True)
        model.last_version += 1
        if promote or model.live_version is None:
            model.live_version = model.last_version
        judgement = metrics.model_dump(include=_JUDGEMENT) if metrics else {}
        row = VersionRow(
            name=name,
            version=model.last_version,
            created_at=now(session),
            # The random part keeps clear of a folder whose transaction never committed.
            folder=f"{model.last_version}-{new_id()}",
            job=job,
            summary=_summarise(staged.manifest, staged.digest).model_dump() | judgement,
        )
        session.add(row)
        session.flush()
        folder = self._home.model(name)
        folder.mkdir(parents=True, exist_ok=True)
        staged.path.rename(folder / row.folder)
        flush_to_disk(folder, folder.parent)
        return _show_version(row, model)

    def promote(self, name: str, version: int) -> Model:
        def change(session: Session) -> None:
            model = _find(session, name, lock=True)
            model.live_version = _find_version(session, model, version).version

        self.bundle(name, version)  # refuses a damaged one
        if name not in SHIPPED_VERSIONS:
            self._database.write_even_if_full(change)
            self.save_listing(name)
        return self.get(name)

    def delete(self, name: str, version: int | None = None) -> None:
        """Remove one version that is not live, or with None the whole model."""
        if name in SHIPPED_VERSIONS:
            raise Conflict(f"{name!r} is a shipped model, which cannot be deleted.", code="reserved_name")

        def delete_rows(session: Session) -> list[Path]:
            model = _find(session, name, lock=True)
            if version == model.live_version:
                raise Conflict(
                    f"{name}:{version} is live. Promote another version first, or delete the whole model.",
                    code="version_is_live",
                )
            rows = _versions(session, name) if version is None else [_find_version(session, model, version)]
            self._refuse_if_needed(
                session, [f"{name}:{row.version}" for row in rows], None if version else name
            )
            for row in rows:
                session.delete(row)
            if version is None:
                model.live_version = None
            return [self._home.model(name) / row.folder for row in rows]

        self._database.delete(delete_rows)
        self.save_listing(name)

    def listing(self, name: str) -> Listing | None:
        with self._database.read() as session:
            return _listing(session, name)

    def saved_names(self) -> list[str]:
        """Every model's name, found without the database."""
        listings = self._home.root.glob(f"models/*/{LISTING}")
        return [*SHIPPED_VERSIONS, *sorted(listing.parent.name for listing in listings)]

    def save_listing(self, name: str) -> None:
        """The change is already committed, so a failure here is no failure of the caller's."""

        def save(session: Session) -> None:
            session.get(ModelRow, name, with_for_update=True)  # so that the latest change is saved last
            if listing := _listing(session, name):
                listing.save(self._home.model(name))
            else:
                (self._home.model(name) / LISTING).unlink(missing_ok=True)

        try:
            self._database.write_even_if_full(save)
        except (OSError, Unavailable) as error:
            log.warning("The saved list of the versions of %s is out of date: %s", name, error)

    def _refuse_if_needed(self, session: Session, references: list[str], whole_model: str | None) -> None:
        if self._default in (*references, whole_model):
            raise Conflict(
                f"{self._default} is the default model. Change GROUPTALK_DEFAULT_MODEL first.",
                code="model_in_use",
            )
        query = select(JobRow).where(JobRow.status.in_(ACTIVE), JobRow.base_model.in_(references))
        if job := session.scalar(query.limit(1)):
            raise Conflict(
                f"Job {job.id} starts from {job.base_model}. Wait for it or cancel it first.",
                code="model_in_use",
            )

    def _show(self, session: Session, model: ModelRow) -> Model:
        return Model(
            name=model.name,
            live=model.live_version,
            shipped=False,
            default=self._is_default(model.name),
            versions=[_show_version(row, model) for row in _versions(session, model.name)],
        )

    def _shipped(self, name: str) -> Model:
        number, summary = SHIPPED_VERSIONS[name], _summarise(*read_manifest(shipped_path(name)))
        version = ModelVersion(
            name=name,
            version=number,
            live=True,
            job=None,
            created_at=None,
            **dict(summary),
        )
        compared = json.loads(shipped_path(name).with_name("comparison.json").read_bytes())[name]
        default = self._is_default(name)
        return Model(name=name, live=number, shipped=True, default=default, versions=[version], **compared)

    def _is_default(self, name: str) -> bool:
        return self._default.partition(":")[0] == name


def _find(session: Session, name: str, *, lock: bool = False) -> ModelRow:
    model = session.get(ModelRow, name, with_for_update=lock) if re.fullmatch(NAME_PATTERN, name) else None
    if model is None or model.live_version is None:
        raise missing_model(name)
    return model


def _find_version(session: Session, model: ModelRow, version: int) -> VersionRow:
    row = session.get(VersionRow, (model.name, version)) if 0 < version <= model.last_version else None
    if row is None:
        raise missing_version(model.name, version)
    return row


def _versions(session: Session, name: str) -> Sequence[VersionRow]:
    return session.scalars(
        select(VersionRow).where(VersionRow.name == name).order_by(VersionRow.version)
    ).all()


def _listing(session: Session, name: str) -> Listing | None:
    # One statement, so that the live version is always among the folders.
    query = select(ModelRow.live_version, VersionRow).join(VersionRow).where(ModelRow.name == name)
    rows = session.execute(query).all()
    if not rows:
        return None
    return Listing(
        live=rows[0][0],
        folders={row.version: row.folder for _, row in rows},
        digests={row.version: row.summary["digest"] for _, row in rows},
    )


def _summarise(manifest: Manifest, digest: str) -> BundleSummary:
    return BundleSummary(
        digest=digest,
        family=manifest.family,
        encoder=manifest.encoder.name,
        language=manifest.language,
        describers=[
            Describer(describer=number, description=entry.description)
            for number, entry in enumerate(manifest.describers)
        ],
        scores=manifest.scores,
    )


def _show_version(row: VersionRow, model: ModelRow) -> ModelVersion:
    return ModelVersion(
        name=row.name,
        version=row.version,
        live=row.version == model.live_version,
        job=row.job,
        created_at=row.created_at,
        **row.summary,
    )
