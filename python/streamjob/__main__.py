"""`python3 -m streamjob FILE [NAME]`: loads a file, and serves its decorated function."""

import argparse
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from .decorator import Function
from .server import flush_lines, print_traceback


def load(file: Path) -> ModuleType:
    """Imports `file`, which can import its neighbours. Its `if __name__ == "__main__"` part does not run."""
    sys.path.insert(0, str(file.parent))
    # A file such as `steps/time.py` must not take the place of a module that is in use.
    name = f"{file.stem}_function" if file.stem in sys.modules else file.stem
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    SourceFileLoader(name, str(file)).exec_module(module)
    return module


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m streamjob", description="Runs the code of a function step.")
    parser.add_argument("file", type=Path, help="a Python file with a function that has @streamjob.function")
    parser.add_argument("name", nargs="?", help="which function, if the file has several")
    arguments = parser.parse_args()
    file, name = arguments.file, arguments.name
    if not file.is_file():
        sys.exit(f"There is no file {file} in {Path.cwd()}. Correct the step's `command`.")
    flush_lines()
    try:
        found = {key: value for key, value in vars(load(file.absolute())).items() if isinstance(value, Function)}
        if not found:
            sys.exit(f"{file} has no function with @streamjob.function. Add that line above its `def`.")
        if name is None and len(set(found.values())) > 1:
            sys.exit(f"{file} has several functions: {', '.join(found)}. Name one after the file in `command`.")
        if name is not None and name not in found:
            sys.exit(f"{file} has no function `{name}` with @streamjob.function. It has: {', '.join(found)}.")
        found[name or next(iter(found))].serve()
    except Exception as error:  # noqa: BLE001
        print_traceback(error)
        sys.exit(1)


if __name__ == "__main__":
    main()
