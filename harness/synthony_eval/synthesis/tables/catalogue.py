"""The catalogue of public tables, and their download.

An entry says where a table comes from, whom to credit and how to read it.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field

from synthony_eval.errors import InputError
from synthony_eval.files.documents import Document, read_document
from synthony_eval.files.resources import REGISTRY_FILES, Resource, cache_dir, write_atomically

_TIMEOUT_SECONDS = 30


class CatalogueEntry(Document):
    """One table of the catalogue."""

    group: str = "user"
    file: str = Field(pattern=r"^\w[\w.-]*$")
    url: str
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    credit: str
    licence: str
    notes: str = ""
    format: Literal["csv", "tsv", "arff"]
    columns: tuple[str, ...] | None = None
    """The names of the columns, for a file that has no header."""
    skiprows: int = Field(default=0, ge=0)
    na_values: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    target: str | None = None


class Catalogue(Document):
    """The contents of `registry/tables.yaml`."""

    format: Literal[1] = 1
    tables: dict[str, CatalogueEntry]


def read_catalogue() -> dict[str, CatalogueEntry]:
    """Return the catalogue's entries by name."""
    return _parse(REGISTRY_FILES.find("tables")).tables


def fetch(entry: CatalogueEntry, data_dir: str | Path | None = None) -> bytes:
    """Return a catalogued table's file, from `data_dir`, the cache or its address.

    Raises:
        InputError: If the file cannot be had, or its sha256 is not the catalogue's.
    """
    if data_dir is not None:
        return _from_folder(entry, Path(data_dir).expanduser())
    cached = cache_dir() / "tables" / entry.sha256[:16] / entry.file
    if cached.is_file() and _has_checksum(entry, content := cached.read_bytes()):
        return content
    content = _download(entry)
    write_atomically(cached, content)
    return content


@cache
def _parse(resource: Resource) -> Catalogue:
    return read_document(resource, Catalogue)


def _from_folder(entry: CatalogueEntry, folder: Path) -> bytes:
    path = folder / entry.file
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Save {entry.url} there, "
            "or leave out --data-dir to download it."
        ) from error
    if not _has_checksum(entry, content):
        raise InputError(
            f"{path} is not the catalogued file: its sha256 should be {entry.sha256}. "
            f"Replace it with {entry.url}, or give its path to read it as your own table."
        )
    return content


def _download(entry: CatalogueEntry) -> bytes:
    import httpx

    remedy = f"Save it as {entry.file} in a folder, and name that folder with --data-dir."
    try:
        response = httpx.get(entry.url, follow_redirects=True, timeout=_TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise InputError(f"Cannot download {entry.url}: {cause}. {remedy}") from error
    if not response.is_success:
        raise InputError(f"Cannot download {entry.url}: HTTP {response.status_code}. {remedy}")
    if not _has_checksum(entry, response.content):
        raise InputError(
            f"{entry.url} did not send the catalogued file, whose sha256 is {entry.sha256}. "
            f"{remedy}"
        )
    return response.content


def _has_checksum(entry: CatalogueEntry, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == entry.sha256
