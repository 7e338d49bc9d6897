"""A user's Python code: run or copied afresh for each fold, and hashed for the run file.

One fold's training tables are another's test tables, so no state may pass between folds.
"""

import ast
import importlib
import inspect
import io
import pickle
import site
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from synthony_eval.errors import InputError
from synthony_eval.files.resources import Resource, digest

_Copied = TypeVar("_Copied")

_PACKAGE = __name__.partition(".")[0]
# The folders that were put on `sys.path`, so that an agent can import the modules beside it.
_added_folders: set[str] = set()
_agent_folders: set[Path] = set()


def run_file(code: Resource) -> dict[str, Any]:
    """Run a Python file as a new module, and return the classes and functions that it defines.

    Raises:
        InputError: The file fails to run.
    """
    _expose_helpers(code.path.resolve())
    module = ModuleType(f"synthony_agent_{code.sha256[:12]}")
    module.__file__ = str(code.path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up there.
    try:
        exec(compile(code.text, module.__file__, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == module.__file__]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InputError(f"{code.label}, line {line}: {type(error).__name__}: {error}") from error

    return {
        key: item
        for key, item in vars(module).items()
        if (inspect.isclass(item) or inspect.isfunction(item))
        and item.__module__ == module.__name__
    }


def _expose_helpers(file: Path) -> None:
    """Let a file import the modules beside it, afresh.

    Modules that were imported for an earlier fold or agent are forgotten, so that neither their
    state nor a file of the same name carries over. Installed packages keep their precedence.
    """
    folder = file.parent
    _agent_folders.add(folder)
    packages = {name.partition(".")[0] for name in _helpers(file, folder)}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        module = sys.modules[name]
        place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", "")), "")
        if any(place.startswith(str(known / name.partition(".")[0])) for known in _agent_folders):
            del sys.modules[name]
    if str(folder) in _added_folders or str(folder) not in sys.path:
        _added_folders.add(str(folder))
        theirs = [path for path in sys.path if path not in _added_folders]
        sys.path[:] = [*theirs, str(folder), *(_added_folders - {str(folder)})]
    importlib.invalidate_caches()


def _helpers(file: Path, root: Path) -> dict[str, Path]:
    """Return the modules under `root` that a file imports, directly or not, by name."""
    found: dict[str, Path] = {}
    unread = [file]
    while unread:
        for stem in _imports(unread.pop(), root):
            for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if path.is_relative_to(root) and path.is_file() and path != file:
                    name = ".".join(stem.relative_to(root).parts)
                    if name not in found and name.partition(".")[0] != _PACKAGE:
                        found[name] = path
                        unread.append(path)
    return found


def _imports(file: Path, root: Path) -> Iterator[Path]:
    """Yield where each module that a file imports would lie, also if a function imports it."""
    with suppress(OSError, SyntaxError, ValueError):  # Running the file reports these.
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import():
                    base, names = root, [alias.name for alias in node.names]
                case ast.ImportFrom():
                    base = file.joinpath(*[".."] * node.level).resolve() if node.level else root
                    names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
                case ast.Call(args=[ast.Constant(str(name))]) if "import" in ast.dump(node.func):
                    base, names = root, [name]
                case _:
                    continue
            for parts in (name.strip(".").split(".") for name in names):
                yield from (base.joinpath(*parts[: end + 1]) for end in range(len(parts)))


def _helpers_of(definition: object) -> dict[str, Path]:
    """Return the user's modules that the module of a class or function imports."""
    module = sys.modules.get(definition.__module__)
    if not (name := getattr(module, "__file__", None)):
        return {}
    file = Path(name).resolve()
    root = file.parents[definition.__module__.count(".") + (file.stem == "__init__")]
    return {} if str(root) in site.getsitepackages() else _helpers(file, root)


def hashes_of_file(file: Path) -> dict[str, str]:
    """Return the hash of each module beside a file that it imports."""
    return _hashes(_helpers(file.resolve(), file.resolve().parent))


def hashes_of_definition(definition: Any) -> dict[str, str]:
    """Return the hashes of a class or function, if it has source, and of the modules it may use."""
    hashes = _hashes(_helpers_of(definition))
    with suppress(OSError, TypeError):
        hashes[definition.__name__] = digest(inspect.getsource(definition))
    return hashes


def _hashes(files: dict[str, Path]) -> dict[str, str]:
    return {name: digest(file.read_text("latin-1")) for name, file in sorted(files.items())}


def fresh_copy(value: _Copied, definition: Any) -> _Copied:
    """Return a deep copy that also has its own class attributes, globals and closures.

    That holds for the module of `definition` and the user's modules that it imports. What cannot
    be copied, such as an HTTP client, is shared.
    """
    import cloudpickle

    own = {definition.__module__, *_helpers_of(definition)} & sys.modules.keys()
    file, shared = io.BytesIO(), list[object]()

    class Writer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: object) -> int | None:
            if type(item).__module__ in (*own, "builtins") or isinstance(item, type):
                return None
            with suppress(Exception):
                cloudpickle.dumps(item)
                return None
            shared.append(item)
            return len(shared) - 1

        def reducer_override(self, item: object) -> Any:
            recipe = super().reducer_override(item)
            if not (isinstance(item, type) and isinstance(recipe, tuple) and len(recipe) > 2):
                return recipe
            # With the id that it gives a class, cloudpickle would hand back the original.
            make, (*arguments, _id, extra), *rest = recipe
            return make, (*arguments, None, extra), *rest

    class Reader(pickle.Unpickler):
        def persistent_load(self, position: int) -> object:
            return shared[position]

    with ExitStack() as registered:
        for name in own - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        Writer(file).dump(value)
    copy: _Copied = Reader(io.BytesIO(file.getvalue())).load()
    return copy
