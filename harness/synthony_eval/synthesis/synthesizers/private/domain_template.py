"""The refusal of an undeclared domain, and the template of blanks in which a user declares one."""

import json
from pathlib import Path
from typing import Any

from synthony_eval.errors import InputError
from synthony_eval.files.documents import read_document
from synthony_eval.files.resources import read_file
from synthony_eval.synthesis.synthesizers.encoding.domains import Domain
from synthony_eval.synthesis.synthesizers.encoding.identifiers import IdentifierDomain
from synthony_eval.synthesis.synthesizers.private.private_synthesizer import PrivateSynthesizer
from synthony_eval.synthesis.tables.read.options import listed
from synthony_eval.synthesis.tables.table import Table

_BLANKS: dict[str, dict[str, Any]] = {
    "numeric": {"low": None, "high": None, "decimals": None, "missing": False},
    "date": {"first": None, "last": None, "missing": False},
    "categorical": {"levels": [], "missing": False},
}


class UndeclaredDomainError(InputError):
    """A private method was given no bounds or levels for some columns.

    Attributes:
        reason: The message, without the template.
        template: JSON with blanks for each such column, and no value from the rows.
    """

    reason: str
    template: str


def declared_domain(synthesizer: PrivateSynthesizer, table: Table) -> dict[str, Domain]:
    """Return the synthesizer's domain, with stand-ins for the identifiers that it leaves out.

    Raises:
        UndeclaredDomainError: It leaves out another column.
    """
    # Numbers are negative and text is random, whatever the real identifiers are.
    stand_ins = IdentifierDomain(taken=(0, 2**64))
    domain = dict.fromkeys(table.columns("identifier"), stand_ins) | {**synthesizer.domain}
    if not (undeclared := [name for name in table.frame.columns if name not in domain]):
        return domain
    entries = (
        f"  {json.dumps(str(name), ensure_ascii=False)}: {json.dumps(_BLANKS[table.kinds[name]])}"
        for name in undeclared
    )
    reason = (
        f"{synthesizer.name} needs the bounds or levels of {listed(map(repr, undeclared))} from "
        "public knowledge. Reading them from the rows would release real values."
    )
    template = "{\n" + ",\n".join(entries) + "\n}\n"
    error = UndeclaredDomainError(f"{reason} Fill in these blanks for its `domain`:\n{template}")
    error.reason, error.template = reason, template
    raise error


def read_template(path: Path) -> dict[str, Any]:
    """Return the entries of a domain's file, without those that are still blank."""
    template = read_document(read_file(path), dict[str, Any])
    return {name: entry for name, entry in template.items() if entry not in _BLANKS.values()}
