"""The command line: it parses and prints. Heavy imports wait until a command needs them."""

import gc
import importlib
import io
import os
import sys
import warnings

from landclass import terminal
from landclass._util.imports import import_core
from landclass._util.windows import ON_WINDOWS
from landclass.cli.base import app
from landclass.errors import InputError, LandclassError, LandclassWarning

# Each module adds its commands to `app`, so this is also the order of `--help`.
_COMMAND_MODULES = [
    "configs",
    "scenes",
    "detect",
    "cluster",
    "suggest",
    "maps",
    "change",
    "areas",
    "recode",
    "vectorise",
    "segment",
]
_READ_ONLY_RASTERS = {"change", "detect", "recode", "plot", "schema", "segment"}

for _module in _COMMAND_MODULES:
    importlib.import_module(f"landclass.cli.{_module}")


def _arguments() -> list[str] | None:
    """Give the arguments to parse, or None to let typer take them as it will.

    On Windows typer expands wildcards even in quotes, which would break up a series' pattern.
    Only `change` wants a list of files.
    """
    if not ON_WINDOWS or sys.argv[1:2] == ["change"]:
        return None
    return [os.path.expanduser(word) for word in sys.argv[1:]]


def main() -> None:
    if sys.argv[1:] and not {"--help", "--version"} & set(sys.argv):
        # The workers are the parallelism; idle BLAS threads would only spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        import_core(reads_truth=sys.argv[1] not in _READ_ONLY_RASTERS)
        gc.freeze()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name must not stop a finished run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # The commands print all notes themselves.
        with warnings.catch_warnings(action="ignore", category=LandclassWarning):
            app(_arguments(), prog_name="landclass")
    except LandclassError as error:
        print(terminal.printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        # The collector need not walk everything at exit, unless a hook may have left a file open.
        if "landclass.corrections.loading" not in sys.modules:
            gc.freeze()
