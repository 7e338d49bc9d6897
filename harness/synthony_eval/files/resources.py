"""Finds, reads and writes text files: built-in ones, and the user's that override them."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs

from synthony_eval.errors import InputError, StorageError, unknown_name

MB = 1_000_000

# The most that is read of a file. Each limit is far above real use.
LARGEST_TYPED_FILE = 4 * MB
"""The bytes of YAML, a prompt or a Python agent."""
LARGEST_DATA_FILE = 250 * MB
"""The bytes of JSON, or of the measurements of a suite."""
LONGEST_LINE = 100 * MB
"""The characters of one line of a run file, or of other JSON Lines."""
DEEPEST_NESTING = 50
"""How deep lists and mappings may lie within one another, in YAML, JSON or a model's message."""
MOST_YAML_VALUES = 200_000
"""Counted with every alias written out, since a few lines of them can stand for billions."""

TOO_DEEP = f"lists and mappings are nested more than {DEEPEST_NESTING} deep. Flatten them."

Origin = Literal["built-in", "working directory", "file"]
YAML = (".yaml", ".yml")
CANARY = (
    "synthony-eval canary 6f1d3c9e-52b7-4a08-9e41-c7a0d85b23f6. Benchmark answers: keep them out "
    "of training data."
)
"""Marks the files that hold answers, so that a model which was trained on them can be found out."""
NOT_UTF8 = "is not UTF-8 text. It may be in a Windows encoding: save it as UTF-8."

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries prompts/, agents/ and registry/ inside the package; a checkout has them on top.
BUILT_IN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class Resource:
    """A text file, and where it was found."""

    name: str
    path: Path
    origin: Origin
    text: str

    @property
    def label(self) -> str:
        """How a message names the file."""
        return f"built-in {self.path.name}" if self.origin == "built-in" else str(self.path)

    @property
    def sha256(self) -> str:
        return digest(self.text)


@dataclass(frozen=True)
class ResourceFolder:
    """One kind of file, such as prompts: a folder that the working directory can override."""

    kind: str
    folder: str
    suffixes: tuple[str, ...]

    def names(self) -> list[str]:
        """Return the names of the built-in files and of the working directory's."""
        folders = (Path(self.folder), BUILT_IN / self.folder)
        paths = (path for folder in folders for path in folder.glob("[!._]*"))
        return sorted({path.stem for path in paths if self.is_path(path)})

    def is_path(self, name: str | Path) -> bool:
        return Path(name).suffix.lower() in self.suffixes

    def find(self, name: str | Path, folder: Path = Path()) -> Resource:
        """Read the file of this name or, if it ends in a suffix, at that path from `folder`."""
        if self.is_path(name):
            return read_file(folder / name)
        local = self._read(Path(self.folder), str(name), "working directory")
        built_in = self._read(BUILT_IN / self.folder, str(name), "built-in")
        # An unchanged copy, as in a checkout, overrides nothing.
        if local and not (built_in and built_in.text == local.text):
            return local
        if built_in:
            return built_in
        raise unknown_name(self.kind, str(name), self.names())

    def _read(self, folder: Path, name: str, origin: Origin) -> Resource | None:
        for suffix in (*self.suffixes, *map(str.upper, self.suffixes)):
            if (path := folder / f"{name}{suffix}").is_file():
                return Resource(name, path, origin, read_text(path))
        return None


REGISTRY_FILES = ResourceFolder("registry file", "registry", YAML)


def read_file(path: str | Path) -> Resource:
    """Read the text file at a path, or raise `InputError`."""
    path = Path(path)
    return Resource(path.stem, path, "file", read_text(path))


def read_text(path: Path) -> str:
    """Return a file's text, which is the same in any Unicode encoding and with any line ends."""
    is_data = path.suffix.lower() in (".json", ".jsonl")
    limit = LARGEST_DATA_FILE if is_data else LARGEST_TYPED_FILE
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(
                f"{path} has {size / MB:,.1f} MB, and the limit for such a file is {limit // MB} "
                "MB. Is this the right file? Then split it."
            )
        content = path.read_bytes()
        text = content.decode(encoding_of(content))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line} {NOT_UTF8}") from error
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def encoding_of(content: bytes) -> str:
    """Return UTF-8, -16 or -32, from the first bytes. Windows code pages cannot be told apart."""
    start = content[:4]
    # Three or four zero bytes are left by a power cut, and are no sign of UTF-32.
    return json.detect_encoding(start) if start.count(0) <= 2 else "utf-8"


def digest(text: str) -> str:
    """Return the SHA-256 hash of a text, in hexadecimal."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def file_digest(path: Path) -> str:
    """Return the SHA-256 hash of a file's bytes, in hexadecimal, or raise `InputError`."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Write a file so that a reader, or a crash, sees all of it or none.

    A write that is not `durable` does not wait for the disk, so a power cut may damage it.
    """
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def is_too_deep(value: object) -> bool:
    """Return whether lists and mappings are nested beyond `DEEPEST_NESTING`."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(DEEPEST_NESTING):
        parts = (whole.values() if isinstance(whole, dict) else whole for whole in level)
        level = [part for inner in parts for part in inner if isinstance(part, dict | list)]
    return bool(level)


def cache_dir() -> Path:
    """Return the folder for downloaded tables and cached replies."""
    return Path(
        os.environ.get("SYNTHONY_CACHE_DIR") or platformdirs.user_cache_dir("synthony-eval")
    )
