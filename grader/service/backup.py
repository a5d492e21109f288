"""Pack a site and its results into one file while it runs, and bring them back."""

import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from grader.errors import GraderError
from grader.log import suppress_and_log
from grader.results import guide
from grader.results.gradebook import DATABASE, Gradebook, holds_results
from grader.service.home import Home
from grader.store.site import hand_ins, people
from grader.store.site.copying import copy_site, copy_sqlite
from grader.store.site.database import SiteStore

_SITE, _RESULTS = "site.sqlite", "results"
_BESIDE_THE_DATABASE = ("submissions/*.zip", "term.json", guide.NAME)
"""A results folder's other files are written again from these."""


def back_up(home: Home, out: Path) -> None:
    """Results are copied first. What is graded meanwhile is noted as still to do, for they may
    lack it.
    """
    if not home.has_site:
        raise GraderError(
            f"{home.results} has no site. `grader serve` or `grader invite` makes one."
        )
    if out.exists() and not _is_backup(out):
        raise GraderError(f"{out} is not a backup, and would be overwritten. Give another name.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=out.parent) as name:
        scratch, packed = Path(name), Path(name, "backup.zip")
        packed.touch(mode=0o600)  # It holds every link.
        with home.open_store() as store, store.reading() as connection:
            before = hand_ins.versions(connection)
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for folder in sorted(filter(holds_results, home.results.iterdir())):
                _add_results(archive, home, folder, scratch / DATABASE)
            with home.open_store() as store, closing(SiteStore(scratch / _SITE)) as copy:
                copy_site(store, copy)
                with copy.writing() as connection:
                    for key, version in hand_ins.versions(connection).items():
                        if version != before.get(key):
                            hand_ins.update(connection, key, graded_with=before.get(key))
            archive.write(scratch / _SITE, _SITE)
            for file in sorted(home.versions.glob("*/[!.]*/*/**/*")):
                if file.is_file():
                    archive.write(file, _name_of(file, home))
        packed.replace(out)


def restore(file: Path, home: Home, database: str = "") -> None:
    """Bring a backup back. Nothing is overwritten."""
    if not _is_backup(file):
        raise GraderError(f"{file} is not a whole backup. Name a file that `grader backup` wrote.")
    if home.results.exists() and any(home.results.iterdir()):
        raise GraderError(
            f"{home.results} is not empty, and nothing is overwritten. Move it away, or name "
            "another folder with --results."
        )
    home.results.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=home.results.parent) as scratch:
        try:
            with zipfile.ZipFile(file) as archive:
                archive.extractall(scratch)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise GraderError(f"{file} is damaged: {error}.") from None
        draft = Home(home.course, Path(scratch, _RESULTS))
        with draft.open_store(database) as store, closing(SiteStore(Path(scratch, _SITE))) as copy:
            with store.reading() as connection:
                if people.everyone(connection):
                    raise GraderError("That database holds a site already. Give an empty one.")
            copy_site(copy, store)
        draft.folder.chmod(0o700)
        draft.results.replace(home.results)
    for folder in filter(holds_results, home.results.iterdir()):
        (folder / "reports").mkdir(exist_ok=True)
        Gradebook(folder).write_all()


def _add_results(archive: zipfile.ZipFile, home: Home, folder: Path, scratch: Path) -> None:
    Gradebook(folder)  # An older folder gets its database.
    if (folder / DATABASE).exists():
        copy_sqlite(folder / DATABASE, scratch)
        archive.write(scratch, _name_of(folder / DATABASE, home))
        scratch.unlink()
    for file in (file for pattern in _BESIDE_THE_DATABASE for file in folder.glob(pattern)):
        with suppress_and_log(f"{file} was replaced during the backup", FileNotFoundError):
            archive.write(file, _name_of(file, home))


def _name_of(file: Path, home: Home) -> str:
    return f"{_RESULTS}/{file.relative_to(home.results).as_posix()}"


def _is_backup(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return _SITE in archive.namelist()
