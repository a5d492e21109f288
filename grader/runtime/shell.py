"""Run cells with IPython as Jupyter does, and locate their errors."""

import contextlib
import fnmatch
import os
import subprocess
import sys
import traceback
from collections.abc import Collection, Iterator, Mapping
from types import ModuleType
from typing import Any, cast

from IPython.core.autocall import ZMQExitAutocall
from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from traitlets import default
from traitlets.config import Config

from grader.notebook.places import is_module, place
from grader.notebook.plan import Step
from grader.protocol.limitations import Limitation
from grader.protocol.messages import Failure
from grader.runtime.compat.colab import NOT_FETCHED
from grader.runtime.compat.event_loop import EventLoop
from grader.runtime.limitations import LIMITATIONS
from grader.runtime.modules import new_module, run_lines
from grader.runtime.objects import classes_of
from grader.runtime.output import Outputs

_NOT_RUN = (126, 127)
"""The exit codes of a command that the system's shell could not find or start."""


class _Compiler(CachingCompiler):
    name = ""

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return self.name


class _Result(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        self.shell.outputs.show("result", format_dict)  # type: ignore[union-attr]

    def log_output(self, format_dict: dict[str, Any]) -> None:
        pass


class _Display(DisplayPublisher):
    shell: "Shell"

    def publish(self, data: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        self.shell.outputs.show("display", data)

    def clear_output(self, wait: bool = False) -> None:
        self.shell.outputs.clear(wait)


class _Database(dict[str, Any]):
    """For `%cd` and `%store`. IPython's own is a folder that all runs would share."""

    def keys(self, pattern: str = "*") -> Any:
        return fnmatch.filter(self, pattern)


class Shell(InteractiveShell):
    outputs: Outputs
    compile: _Compiler
    _errors: list[BaseException]
    _starts: dict[str, tuple[int, int]]
    """The cell and line at which each piece of code starts, by its name."""
    _step: Step | None = None
    _folder = _file = ""
    _module: ModuleType | None = None
    _module_files: Collection[str] = ()
    _event_loop: EventLoop
    _may_hold_the_loop = False
    _limitations: tuple[Limitation, ...] = ()

    @classmethod
    def start(cls) -> "Shell":
        config = Config()
        config.HistoryManager.enabled = False
        shell: Any = cls.instance(
            config=config,
            compiler_class=_Compiler,
            displayhook_class=_Result,
            display_pub_class=_Display,
            separate_in="",
        )
        shell.display_formatter.active_types = shell.display_formatter.format_types
        shell.set_hook("show_in_pager", lambda *args, **kwargs: None)
        for name in ("pip", "conda", "mamba", "micromamba", "uv"):
            shell.register_magic_function(lambda line: print(NOT_FETCHED), "line", name)
        for name in ("debug", "pdb", "autosave", "clear"):
            shell.register_magic_function(lambda line: None, "line", name)
        shell.register_magic_function(lambda line, cell: shell.system(cell), "cell", "shell")
        shell.extension_manager.load_extension("storemagic")
        # pandas lays tables out for a terminal, unless it finds a kernel when it is imported.
        shell.kernel = None
        if pandas := sys.modules.get("pandas"):
            pandas.set_option("display.max_columns", 20)
        shell.events.register("post_run_cell", shell._keep_error)
        shell.db = _Database()
        shell._starts = {}
        shell._event_loop = EventLoop()
        shell.loop_runner = shell._event_loop.run
        return cast(Shell, shell)

    def open_file(
        self, folder: str, file: str, modules: Collection[str], alone: bool
    ) -> dict[str, Any]:
        """Get ready for the steps of a notebook or module, and give the namespace that they fill.

        Errors inside `modules` are placed there, and not in the cell that called them. A
        module that is opened `alone` does not have its packages run first.
        """
        self._folder, self._file, self._module_files = folder + os.sep, file, modules
        home = os.path.join(folder, os.path.dirname(file))
        if not (is_module(file) and os.path.exists(os.path.join(home, "__init__.py"))):
            os.makedirs(home, exist_ok=True)
            os.chdir(home)
        self._module = new_module(folder, file, alone) if is_module(file) else None
        return vars(self._module) if self._module else self.user_ns

    def run_step(self, step: Step) -> tuple[Failure | None, str]:
        """Run part of a cell or module. Gives the failure, if any, and its traceback as text."""
        self._errors, self._step = [], step
        if self._module is None:
            self._run_in_cell(step)
        elif step.source:
            try:
                run_lines(self._module, step.source, step.offset)
            except (Exception, SystemExit) as error:
                self._errors.append(error)
        first, self._errors = next(iter(self._errors), None), []
        if self._event_loop.has_tasks:
            LIMITATIONS.note(Limitation.EVENT_LOOP)
        if isinstance(first, UsageError):  # Such as a magic that only Colab has.
            LIMITATIONS.note(Limitation.PROGRAM)
        self._limitations = LIMITATIONS.take(first)
        return (None, "") if first is None else (self.failure(first), self._traceback(first))

    def take_limitations(self) -> tuple[Limitation, ...]:
        """List the limitations that the latest step met."""
        limitations, self._limitations = self._limitations, ()
        return limitations

    def should_run_async(self, raw_cell: str, **options: Any) -> bool:
        """Run every cell in the event loop. One that a magic runs is in it already."""
        self._may_hold_the_loop |= "async" in raw_cell or "await" in raw_cell
        return not self._event_loop.is_running or super().should_run_async(raw_cell, **options)

    def release_event_loop(self) -> None:
        """Close the loop before a fork, unless the notebook may need this very one."""
        if not (self._may_hold_the_loop or self._event_loop.has_tasks):
            self._event_loop.close()

    def _run_in_cell(self, step: Step) -> None:
        # IPython drops leading blank lines before it numbers them.
        blank = len(step.source) - len(step.source.lstrip())
        first = step.offset + step.source.count("\n", 0, blank) + 1
        # Given code may be run for several notebooks, whose cells are numbered differently.
        given = f"<given code {len(self._starts)}>"
        self.compile.name = given if step.given else f"<cell {step.cell} from line {first}>"
        self._starts[self.compile.name] = step.cell, first
        asked = self.ast_node_interactivity
        if not step.ends_cell and asked != "all":
            self.ast_node_interactivity = "none"
        try:
            self.run_cell(step.source, store_history=True)  # type: ignore[no-untyped-call]
        finally:
            if not step.ends_cell and self.ast_node_interactivity == "none":
                self.ast_node_interactivity = asked
        if not step.ends_cell:
            self.execution_count -= 1

    def renumber(self, cells: Mapping[int, int]) -> None:
        """Give the cells that have run the numbers that they have in another notebook."""
        self._starts = {
            name: (cells.get(cell, cell), line) for name, (cell, line) in self._starts.items()
        }

    def _keep_error(self, result: ExecutionResult | None) -> None:
        """Also hears of the cell inside `%%capture`, whose error goes no further."""
        error = (result.error_before_exec or result.error_in_exec) if result else None
        if error is not None and not isinstance(error, SystemExit):
            self._errors.append(error)

    def failure(self, error: BaseException) -> Failure:
        running = self._file, self._step.cell if self._step else 0, None
        file, cell, line = [running, *self._places(error)][-1]
        message = error.msg if isinstance(error, SyntaxError) else _text(error)
        if isinstance(error, ImportError) and (lacking := self._module_at(error.path)):
            file, cell, line, message = lacking, 1, None, message.replace(self._folder, "")
        name = error.name if isinstance(error, NameError | ModuleNotFoundError) else ""
        kind = _kind_of(error)
        kind, message, name = (_text(part)[:500] for part in (kind, message, name or ""))
        return Failure(kind, message, cell, line, name, classes_of(type(error)), file)

    def _module_at(self, path: object) -> str:
        """Name the assignment's module that has this path, if there is one."""
        file = os.path.normpath(str(path)).removeprefix(self._folder).replace(os.sep, "/")
        return file if file in self._module_files else ""

    def _places(self, error: BaseException) -> list[tuple[str, int, int]]:
        """The files, cells and lines that an error passed through, outermost first."""
        frames = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and isinstance(error.lineno, int):
            name = str(error.filename)
            frames.append((self.compile.name if name == "<tokenize>" else name, error.lineno))
        places: list[tuple[str, int, int]] = []
        for filename, line in frames:
            if start := self._starts.get(filename):
                places.append((self._file, start[0], start[1] + (line or 1) - 1))
            elif filename == "<timed exec>" and places:
                places.append((self._file, places[0][1], places[0][2] + line))
            elif module := self._module_at(filename):
                places.append((module, 1, line))
        return places

    def _traceback(self, error: BaseException) -> str:
        places = dict.fromkeys(self._places(error))
        trail = "".join(f"{place(*each, capital=True)}\n" for each in places)
        failure = self.failure(error)
        return f"{trail}{failure.kind}: {failure.message}"

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        """A step's own error is reported by `run_step`. This is for those that IPython survives."""
        error = (exc_tuple or sys.exc_info())[1]
        caller = sys._getframe(1).f_code.co_name
        if error and not caller.startswith("run_") and not isinstance(error, UsageError):
            print(f"{type(error).__name__}: {_text(error)}", file=sys.stderr)

    def showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
        pass

    def showindentationerror(self) -> None:
        pass

    def _format_exception_for_storage(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {}

    @contextlib.contextmanager
    def _tee(self, channel: str) -> Iterator[None]:
        """IPython would keep a second, unbounded copy of all output."""
        yield

    def init_virtualenv(self) -> None:
        pass

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        """Every backend is the inline one, which is already on."""
        return None, "inline"

    @default("exiter")
    def _exiter_default(self) -> ZMQExitAutocall:
        return ZMQExitAutocall(self)

    def ask_exit(self) -> None:
        pass

    def system(self, cmd: str) -> None:
        command = self.var_expand(cmd, depth=1)  # type: ignore[no-untyped-call]
        code = self.user_ns["_exit_code"] = subprocess.call(command, shell=True, stdout=1, stderr=1)
        if code in _NOT_RUN:
            LIMITATIONS.note(Limitation.PROGRAM)


def _kind_of(error: BaseException) -> str:
    """Name an error as students know it. Python and NumPy raise private kinds of some."""
    kind = type(error)
    while kind.__name__.startswith("_") and kind.__module__ == "builtins":
        kind = kind.__bases__[0]
    return "MemoryError" if isinstance(error, MemoryError) else kind.__name__


def _text(value: object) -> str:
    try:
        return str(value).encode(errors="replace").decode()
    except Exception:
        return "(its message could not be read)"
