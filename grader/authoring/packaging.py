"""Build the wheel and the requirements that install this tool somewhere else."""

import base64
import functools
import hashlib
import io
import sys
import zipfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import grader
from grader.cache.store import LIBRARIES
from grader.model.assignment import Assignment
from grader.notebook.file_set import by_path
from grader.notebook.statements import imported_modules

NAME = "notebook-grader"
PYTHON = "{}.{}".format(*sys.version_info)
# The example that `grader init` writes has a solution too, and may be what is released.
_LEFT_OUT = ("authoring/template/", "__pycache__/")
_WHEEL = "Wheel-Version: 1.0\nGenerator: grader\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def wheel_name() -> str:
    return f"notebook_grader-{metadata.version(NAME)}-py3-none-any.whl"


def installer(assignment: Assignment, code: Iterable[str], folder: str) -> dict[str, bytes]:
    """requirements.txt, with the files in `folder` that go with it. `code` is what has to run."""
    modules = {name.partition(".")[0] for source in code for name in imported_modules(source)}
    modules -= {
        Path(name).parts[0].removesuffix(".py")
        for name in (*assignment.data, *by_path(assignment.reference, assignment.name))
    }
    providers = _providers()
    imported = {canonicalize_name(name) for each in modules for name in providers.get(each, ())}
    exact = {*LIBRARIES, *imported} - {NAME}
    every = exact | _needs(NAME)
    waiting = list(every)
    while waiting:
        fresh = _needs(waiting.pop()) - every
        every |= fresh
        waiting += fresh
    constraints = f"{folder}/constraints.txt"
    head = f"# The instructor's versions, on Python {PYTHON}.\n"
    older = "# The instructor's versions, or older ones where this Python needs them.\n"
    tool = f"-c {constraints}\n./{folder}/{wheel_name()}\n"
    return {
        "requirements.txt": (head + tool + _pins(exact, "==")).encode(),
        constraints: (older + _pins(every - exact, "<=")).encode(),
        f"{folder}/install.py": form("install.py"),
        f"{folder}/{wheel_name()}": wheel(),
    }


def code_of(assignment: Assignment, check_files: Mapping[str, bytes]) -> list[str]:
    """List the Python that has to run: the reference, the checks and modules among the data."""
    files = [*check_files.items(), *assignment.data.items()]
    modules = [bytes(text).decode(errors="replace") for name, text in files if name.endswith(".py")]
    return [*(cell.source for cell in assignment.reference.cells if cell.kind == "code"), *modules]


_providers = functools.cache(metadata.packages_distributions)


def needs_in_colab() -> list[str]:
    """Colab's kernel stops working if its IPython or widgets are upgraded."""
    return [str(each) for each in _requirements(NAME) if not each.name.startswith("ipy")]


def _requirements(name: str) -> list[Requirement]:
    wanted = map(Requirement, metadata.requires(name) or ())
    return [each for each in wanted if not each.marker or each.marker.evaluate({"extra": ""})]


def _needs(name: str) -> set[str]:
    return {
        canonicalize_name(each.name) for each in _requirements(name) if _is_installed(each.name)
    }


def _is_installed(name: str) -> bool:
    return any(metadata.distributions(name=name))


def _pins(names: Iterable[str], relation: str) -> str:
    versions = {name: Version(metadata.version(name)).public for name in sorted(names)}
    return "".join(f"{name}{relation}{version}\n" for name, version in versions.items())


@functools.cache
def wheel() -> bytes:
    """Made from the installed package, since its source and a build tool may not be here."""
    package, installed = Path(grader.__file__).parent, metadata.distribution(NAME)
    files = {
        name: path.read_bytes()
        for path in package.rglob("*")
        if path.is_file() and path.name[0] != "." and path.name[-1] != "~"
        for name in [f"grader/{path.relative_to(package).as_posix()}"]
        if not any(f"/{part}" in name for part in _LEFT_OUT)
    }
    info = f"notebook_grader-{installed.version}.dist-info"
    for name in ("entry_points.txt", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    # Without the README, which may quote the course.
    headers = (installed.read_text("METADATA") or "").partition("\n\n")[0]
    files |= {f"{info}/METADATA": f"{headers}\n".encode(), f"{info}/WHEEL": _WHEEL.encode()}
    record = [
        f"{name},{_hash(content)},{len(content)}\n" for name, content in sorted(files.items())
    ]
    return zipped(files | {f"{info}/RECORD": "".join([*record, f"{info}/RECORD,,\n"]).encode()})


def _hash(content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return f"sha256={digest.decode().rstrip('=')}"


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Equal files give equal bytes. Scripts are executable."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def form(name: str, /, **values: object) -> bytes:
    """A file from `forms`. Fields are written [[ so ]], since workflows use braces themselves."""
    forms = Environment(
        loader=PackageLoader("grader.authoring", "forms"),
        variable_start_string="[[",
        variable_end_string="]]",
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    return forms.get_template(f"{name}.jinja").render(values, python=PYTHON).encode()
