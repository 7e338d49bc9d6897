"""A user's Python code: run or copied afresh for each fold, and hashed for the run file.

One fold's training tables are another's test tables, so no state may pass between folds.
"""

import ast
import asyncio
import builtins
import dis
import inspect
import io
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, resolve_name
from pathlib import Path
from threading import RLock
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from synthony_eval.errors import InputError
from synthony_eval.files.resources import Resource, digest

_Copied = TypeVar("_Copied")

_NEVER_THE_USERS = {__name__.partition(".")[0], *sys.stdlib_module_names}
# The folders that were put on `sys.path`, so that an agent can import the modules beside it.
_added_folders: set[str] = set()


async def call_in_thread(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """Call a function in a thread, where it may block. If it turns out to be async, await it."""

    def call() -> Any:
        try:
            return function(*args, **kwargs)
        except StopIteration as error:  # It cannot leave a thread, and the run would wait for ever.
            raise RuntimeError("StopIteration").with_traceback(error.__traceback__) from None

    result = await asyncio.to_thread(call)
    return await result if inspect.isawaitable(result) else result


def run_file(code: Resource) -> ModuleType:
    """Run a Python file as a new module, with new copies of the modules beside it."""
    module = ModuleType(f"synthony_agent_{code.sha256[:12]}")
    module.__file__ = str(code.path)
    vars(module)["__builtins__"] = _Importer(code.path.resolve()).builtins
    sys.modules[module.__name__] = module  # Dataclasses look their module up there.
    try:
        exec(compile(code.text, module.__file__, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == module.__file__]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InputError(f"{code.label}, line {line}: {type(error).__name__}: {error}") from error
    return module


class _Importer:
    """Gives one run of a file its own copies of the modules beside it, whenever it imports them.

    `sys.modules` holds only the latest copy, which an import inside `rank` would otherwise get.
    """

    def __init__(self, file: Path) -> None:
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._folder, self._modules, self._lock = file.parent, dict[str, ModuleType](), RLock()
        # `importlib` and worker processes bypass the importer, and search the path.
        if (folder := str(file.parent)) in _added_folders or folder not in sys.path:
            _added_folders.add(folder)
            theirs = [path for path in sys.path if path not in _added_folders]
            sys.path[:] = [*theirs, folder, *(_added_folders - {folder})]
        invalidate_caches()
        named = {name.partition(".")[0] for name in _helpers(file, file.parent)}
        self._packages = {name for name in named if _is_imported_from(file.parent, name)}
        for name in [name for name in sys.modules if name.partition(".")[0] in self._packages]:
            del sys.modules[name]

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        whole = resolve_name("." * level + name, globals["__package__"]) if level else name
        if (package := whole.partition(".")[0]) not in self._packages:
            return __import__(name, globals, locals, fromlist or (), level)
        with self._lock:
            module = self._load(whole)
            for child in fromlist or ():
                places = getattr(module, "__path__", [])
                if not hasattr(module, child) and PathFinder.find_spec(child, places):
                    self._load(f"{whole}.{child}")
            return module if fromlist else self._modules[package]

    def _load(self, name: str) -> ModuleType:
        parent, _, child = name.rpartition(".")
        places = getattr(self._load(parent), "__path__", []) if parent else [str(self._folder)]
        if name not in self._modules:
            if not (spec := PathFinder.find_spec(name, places)):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            module = sys.modules[name] = self._modules[name] = module_from_spec(spec)
            vars(module)["__builtins__"] = self.builtins
            try:
                module.__loader__.exec_module(module)  # type: ignore[union-attr]
            except BaseException:
                del self._modules[name]
                raise
            if parent:
                setattr(self._modules[parent], child, module)
        return self._modules[name]


def _is_imported_from(folder: Path, package: str) -> bool:
    """Return whether importing a package would find the user's own, within this folder."""
    spec = PathFinder.find_spec(package)
    places = (spec.submodule_search_locations or [str(spec.origin)]) if spec else []
    own = (Path(place).parent.resolve() for place in places if _is_users(package, place))
    return any(place.is_relative_to(folder) for place in own)


def _is_users(module: str, file: str) -> bool:
    is_installed = "site-packages" in file or "dist-packages" in file
    return not is_installed and module.partition(".")[0] not in _NEVER_THE_USERS


def _helpers(file: Path, root: Path) -> dict[str, Path]:
    """Return the modules under `root` that a file imports, directly or not, by name."""
    found: dict[str, Path] = {}
    unread = [file]
    while unread:
        for stem in _imports(unread.pop(), root):
            for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if path.is_relative_to(root) and path.is_file() and path != file:
                    name = ".".join(stem.relative_to(root).parts)
                    if name not in found and name.partition(".")[0] not in _NEVER_THE_USERS:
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


def _file_and_root(definition: Any) -> tuple[Path | None, Path]:
    """Return the file of a user's class or function, and the folder that it imports from.

    One from a notebook or an installed package has no such file.
    """
    name = getattr(sys.modules.get(definition.__module__), "__file__", None)
    if not name or not _is_users(definition.__module__, name):
        return None, Path.cwd()
    file = Path(name).resolve()
    return file, file.parents[definition.__module__.count(".") + (file.stem == "__init__")]


def hashes_of_file(file: Path, root: Path) -> dict[str, str]:
    """Return the hash of each module under `root` that a file imports."""
    helpers = _helpers(file.resolve(), root.resolve())
    return {name: digest(path.read_text("latin-1")) for name, path in sorted(helpers.items())}


def hashes_of_definition(definition: Any) -> dict[str, str]:
    """Return the hashes of the source of a class or function, and of the modules it may use."""
    file, root = _file_and_root(definition)
    hashes = hashes_of_file(file, root) if file else {}
    # The script that starts a run is edited to resume it, so of that only the agent counts.
    module = sys.modules.get(definition.__module__)
    source = definition if definition.__module__ == "__main__" or not module else module
    with suppress(OSError, TypeError):  # There is no source.
        hashes[source.__name__] = digest(inspect.getsource(source))
    return hashes


def fresh_copy(value: _Copied, definition: Any) -> _Copied:
    """Return a deep copy that also has its own class attributes, globals and closures.

    That holds for the package of `definition` and the user's modules in its folder. What cannot be
    copied, such as an HTTP client, is shared.

    Raises:
        InputError: A function imports one of the user's modules, and so would get the original.
    """
    import cloudpickle

    _, root = _file_and_root(definition)
    loaded = {name for name, module in list(sys.modules.items()) if inspect.ismodule(module)}
    packages = {name for name in loaded if "." not in name and _is_imported_from(root, name)}
    packages |= {definition.__module__.partition(".")[0]} - _NEVER_THE_USERS
    own = {name for name in loaded if name.partition(".")[0] in packages}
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
            if inspect.isfunction(item) and item.__module__ in own:
                _refuse_late_imports(item, root)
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


def _refuse_late_imports(function: FunctionType, root: Path) -> None:
    steps = list(dis.get_instructions(function))
    for level, step in zip(steps, steps[2:], strict=False):
        if step.opname != "IMPORT_NAME":
            continue
        package = (function.__module__ if level.argval else step.argval).partition(".")[0]
        if _is_imported_from(root, package):
            raise InputError(
                f"{function.__qualname__} imports {step.argval or package}, which all folds would "
                "then share. Move that import out of the function, to the top of its file."
            )
