"""The people in a table: which rows are the same person's, and which columns single them out.

Columns are judged by how they behave, so that any language works. A name only adds evidence.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synthony_eval.errors import InputError, check_known
from synthony_eval.synthesis.tables.dates import text_format, to_seconds
from synthony_eval.synthesis.tables.kinds import holds_numbers
from synthony_eval.synthesis.tables.read.options import listed
from synthony_eval.synthesis.tables.table import Table

Codes = NDArray[np.intp]

MIN_PEOPLE = 5
"""A value that fewer people hold is rare."""
MIN_TABLE_PEOPLE = 2 * MIN_PEOPLE
"""The fewest people in a table: its five highest and the five lowest must be different people."""
POOLED = "Other"
"""The level into which a protected release pools the rare ones."""
NO_KEY = "none"
"""Given in place of a key, it says that each row is a different person."""

_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|mrn|ssn)$)|[a-z]I[Dd]$")
_NAMED_AS_PERSON = re.compile(
    r"(?i)person|patient|subject|participant|respondent|customer|client|user|member|employee"
)
_NAMED_AS_PERSONAL = re.compile(
    r"(?i:(^|[\W_]|sur|first|last|full|user)name$|e-?mail|phone|address|passport)|[a-z]Name$"
)
# Words for a surname or a given name. German, Dutch and the Nordic languages make compounds.
_PERSONS_NAME = (
    r"(sur|(first|last|given|family)[\W_]?|nach|vor|zu|familien|patienten|kunden)name"
    r"|(achter|voor|familie)naam|(efter|etter|f[oö]r)na[vm]n|(suku|etu)nimi|pr[eé]nom|apellidos?"
    r"|cognome|sobrenome|apelido|nazwisko|imi[eę]|p[rř][ií]jmen[ií]|prezime|vezet[eé]kn[eé]v"
    r"|soyad[i\u0131]?|επώνυμο|фамилия|отчество|фио|прізвище|姓名?|姓氏|氏名|苗字|名字|성명|นามสกุล"
)
# These name things too, so they count only alone or before a word for a person.
_ANY_NAME = "nom|nombre|nome|naam|namn|navn|nimi|nama|jméno|isim|όνομα|имя|名前|이름|الاسم|שם"
_OF_A_PERSON = "pa[tcz]ient|client|famil|person|complet|usage|naissance|пациент|клиент"
_NAMED_AS_NAME = re.compile(
    rf"(?i)(?<![a-z\u0430-\u044f])({_PERSONS_NAME})(?![a-z\u0430-\u044f])"
    rf"|^({_ANY_NAME})($|.{{0,7}}({_OF_A_PERSON}))"
)
# Districts are adjectives in -ski, which Polish writes without a capital, or in Russian -ский.
_SURNAME = (
    r"(?i:[^ _]{2,}(son|sen|mann|[^i]ez|wicz|ić|escu|oğlu|poulos|[оеё]ва?|енко))"
    r"|[A-ZĆŁŚŹŻ][^ _]+(?i:sk[ia])"
)
_UNSPACED_NAME_OR_EMAIL = "[\u4e00-\u9fff\uac00-\ud7a3]{2,4}|[^ @]+@[^ @]+"
_MIN_VALUES = 10
_MAX_ROWS_EACH = 20
"""A value with more rows on average is a group, such as a shop, unless other evidence is strong."""
_AGREEMENT = 0.95
"""The share of a person's further rows that must repeat a value of theirs. It allows for typos."""
_SAMPLED_ROWS = 20_000


class _Evidence(IntEnum):
    """Why a column may be the key, from the weakest reason to the strongest."""

    NONE = 0
    NAMES = 1
    HINT = 2
    BEHAVIOUR = 3
    ID = 4
    PERSON_ID = 5


@dataclass(frozen=True, eq=False)
class People:
    """Who the rows of a table are about."""

    codes: Codes
    """Each row's person, numbered from 0."""
    key: str | None
    """The column that says whose each row is, or None if each row counts as a person."""
    owned: tuple[str, ...]
    """The other columns that the key determines, such as a date of birth."""
    personal: tuple[str, ...]
    """The key, and the columns that single people out, such as names and account numbers."""
    possible_keys: tuple[str, ...]
    """The columns that suggest repeated people, if none of them is clearly the key."""

    @property
    def count(self) -> int:
        """The number of people."""
        return int(self.codes.max()) + 1

    def check_key(self) -> None:
        """Raise an `InputError` if people seem to repeat and no key is clear."""
        if self.possible_keys:
            raise InputError(
                "Some rows seem to be about the same person, to judge by "
                f"{listed(map(repr, self.possible_keys))}. Name the column that says who each row "
                f"is about with --person, or give --person {NO_KEY} if no person has two rows."
            )


def find_people(table: Table, person: str | None = None, public: Collection[str] = ()) -> People:
    """Return the table's people, inferring the key unless it is given.

    Args:
        table: The real rows.
        person: The key, or `none` if each row is a different person.
        public: Columns that are neither the key nor personal, whatever they look like.

    Raises:
        InputError: `person` or one of `public` is not a column.
    """
    frame = table.frame
    named = public if person in (None, NO_KEY) else [*public, person]
    check_known(f"column of {table.name}", table.kinds, *named)
    values = {name: pd.factorize(frame[name])[0] for name in frame.columns}
    keys, possible = [name for name in table.kinds if name == person], list[str]()
    if person is None:
        keys, possible = _infer_keys(table, values, public)
    key = next(iter(keys), None)
    codes, owned = np.arange(len(frame)), []
    if key is not None:
        # A row without a key counts as a person of its own.
        codes = pd.factorize(np.where(values[key] < 0, -1 - codes, values[key]))[0]
        owned = _determined(key, values)
    personal = [
        name
        for name in frame.columns
        if name not in public and _is_personal(table, name, values[name], codes, name in keys)
    ]
    return People(codes, key, tuple(owned), tuple(personal), tuple(possible))


def people_per_value(column: pd.Series | np.ndarray, people: Codes) -> Codes:
    """Return, for each row, how many people hold its value. Missing counts as a value."""
    values = pd.factorize(column, use_na_sentinel=False)[0]
    return np.bincount(values[first_rows(values, people)])[values]


def first_rows(values: Codes, people: Codes) -> Codes:
    """Return the positions of the rows in which a person has a value for the first time."""
    pairs = values * (people.max(initial=0) + 1) + people
    return np.flatnonzero(~pd.Index(pairs).duplicated())


def _infer_keys(
    table: Table, values: dict[str, Codes], public: Collection[str]
) -> tuple[list[str], list[str]]:
    """Return the columns to treat as keys, the best first, or else those to ask the user about."""
    evidence = {name: _key_evidence(table, name, values) for name in values if name not in public}
    strongest = max(evidence.values(), default=_Evidence.NONE)
    if not strongest:
        return [], []
    distinct = {name: values[name].max() + 1 for name in evidence if evidence[name] == strongest}
    best = sorted(distinct, key=lambda name: -distinct[name])
    if strongest == _Evidence.NAMES:
        return best, []
    # A record number and an account number divide the rows alike. Orders and customers do not.
    ids_differ = strongest >= _Evidence.ID and distinct[best[-1]] < distinct[best[0]] / 2
    return ([], best) if strongest == _Evidence.HINT or ids_differ else (best[:1], [])


def _key_evidence(table: Table, name: str, values: dict[str, Codes]) -> _Evidence:
    """Return how strongly the column's repeated values suggest that each one is a person."""
    sizes = np.bincount(values[name][values[name] >= 0])
    rows, column, kind = sizes.sum(), table.frame[name], table.kinds[name]
    if len(sizes) < MIN_PEOPLE or rows == len(sizes) or rows < len(column) / 2:
        return _Evidence.NONE
    is_id = kind == "identifier" or bool(_NAMED_AS_ID.search(str(name)))
    has_few_rows_each = rows <= _MAX_ROWS_EACH * len(sizes)
    # A few pairs may be namesakes, or rows entered twice.
    if is_id and (rows > 1.05 * len(sizes) or sizes.max() > 2):
        if _NAMED_AS_PERSON.search(str(name)):
            return _Evidence.PERSON_ID
        if has_few_rows_each:
            return _Evidence.ID
    if len(sizes) < _MIN_VALUES or (kind == "numeric" and not _are_whole(column)):
        return _Evidence.NONE
    determined = _determined(name, values)
    if kind == "date":
        is_hint = has_few_rows_each and len(determined) > 1 and _may_be_births(column)
        return _Evidence.HINT if is_hint else _Evidence.NONE
    is_phone = rows >= 2 * len(sizes) and _are_long_numbers(column)
    is_code = is_id or is_phone or _are_codes(column, values[name])
    if kind == "numeric" and not is_code:
        return _Evidence.NONE
    looks_personal = is_code or _is_named_personal(column) or _are_full_names(column)
    # Such as the date of birth that goes with a name: it has nearly as many values as the key.
    twins = [other for other in determined if values[other].max() + 1 >= 0.8 * len(sizes)]
    # The sizes of natural groups, such as towns or diagnoses, differ far more than people's do.
    unevenness = sizes.std() / sizes.mean()
    is_even = unevenness < (1 if looks_personal else 0.7)
    if has_few_rows_each:
        repeats_often = rows >= 2 * len(sizes) and len(sizes) >= 3 * _MIN_VALUES
        is_key = (
            (twins and (looks_personal or len(determined) > 1))
            or (looks_personal and len(determined) > 1)
            or (is_even and (repeats_often or (looks_personal and determined)))
        )
    else:
        has_births = any(table.kinds[twin] == "date" for twin in twins)
        is_key = has_births or (looks_personal and is_even and len(determined) > 1)
    if is_key:
        return _Evidence.BEHAVIOUR
    # Taken for a category, a person's name would be released once it has five rows.
    frequent = column[np.append(sizes, 0)[values[name]] >= MIN_PEOPLE]
    may_be_people = len(frequent) and (
        _is_named_personal(column)
        or _are_names_or_addresses(frequent)
        or any(map(_are_surnames, (frequent, column)))
        or is_phone
        or (has_few_rows_each and len(sizes) >= 3 * _MIN_VALUES and len(determined) > 1)
    )
    return _Evidence.NAMES if may_be_people else _Evidence.NONE


def _determined(key: str, values: dict[str, Codes]) -> list[str]:
    """Return the columns in which rows with the same key agree, far more than others do."""
    keys = values[key]
    first = np.zeros(keys.max() + 2, dtype=np.intp)
    first[keys[::-1]] = np.arange(len(keys))[::-1]
    later = np.flatnonzero((keys >= 0) & (first[keys] != np.arange(len(keys))))
    later = later[:: len(later) // _SAMPLED_ROWS + 1]
    determined = []
    for name, codes in values.items():
        own, earlier = codes[later], codes[first[keys[later]]]
        known = (own >= 0) & (earlier >= 0)
        if name != key and known.any() and (own == earlier)[known].mean() >= _AGREEMENT:
            sample = codes[:: len(codes) // _SAMPLED_ROWS + 1]
            shares = np.bincount(sample + 1)[1:] / max((sample >= 0).sum(), 1)
            by_chance = (shares**2).sum()
            if by_chance < 0.75 and by_chance ** known.sum() < 1e-6:
                determined.append(name)
    return determined


def _is_personal(table: Table, name: str, values: Codes, people: Codes, is_key: bool) -> bool:
    """Return whether the column's values point at people, and say little else about them."""
    kind, column = table.kinds[name], table.frame[name]
    if kind == "identifier":
        return True
    if kind == "date" or values.max() < 0 or (kind == "numeric" and not _are_whole(column)):
        return False
    if is_key or name == table.target:
        return is_key
    distinct, holders = values.max() + 1, (values[first_rows(values, people)] >= 0).sum()
    is_named = _NAMED_AS_ID.search(str(name)) or _is_named_personal(column)
    if kind == "numeric":
        return bool(distinct >= 0.9 * holders and (is_named or _are_codes(column, values)))
    if re.fullmatch(_PERSONS_NAME, str(name), re.IGNORECASE):
        return True  # However few there are.
    return bool(distinct >= _MIN_VALUES and distinct > holders * (0.1 if is_named else 0.5))


def _is_named_personal(column: pd.Series) -> bool:
    # The Spanish for a name, "nombre", is the French for a count.
    is_name = _NAMED_AS_NAME.search(str(column.name)) and not holds_numbers(column)
    return bool(is_name or _NAMED_AS_PERSONAL.search(str(column.name)))


def _distinct_texts(column: pd.Series) -> pd.Series:
    return pd.Series(column.head(_SAMPLED_ROWS).dropna().unique()).astype(str)


def _are_full_names(column: pd.Series) -> bool:
    """Return whether the values are of two to four words each, and have no digits."""
    return bool(_distinct_texts(column).str.fullmatch(r"[^\s\d]+( [^\s\d]+){1,3}").mean() > 0.9)


def _are_surnames(column: pd.Series) -> bool:
    """Return whether most values end as surnames do. A few may by chance, such as Tucson."""
    is_surname = _distinct_texts(column).str.fullmatch(_SURNAME)
    return bool(is_surname.sum() >= MIN_PEOPLE and is_surname.mean() > 0.6)


def _are_names_or_addresses(column: pd.Series) -> bool:
    """Return whether the values are capitalised words, Chinese or Korean names, or e-mails."""
    texts = _distinct_texts(column)
    if texts.str.fullmatch(_UNSPACED_NAME_OR_EMAIL).mean() > 0.9:
        return True
    if texts.str.split().str[-1].nunique() < min(len(texts) / 2, 2 * _MIN_VALUES):
        return False  # "Brown Hair" and "Red Hair" end alike, as surnames do not.
    initials = texts.str.replace(r"(\S).* (\S)\S*", r"\1\2", regex=True)
    # Some scripts have no capitals.
    return _are_full_names(column) and bool((initials == initials.str.upper()).mean() > 0.9)


def _are_long_numbers(column: pd.Series) -> bool:
    """Return whether the values are whole, of seven digits or more and not round, as phones are."""
    numbers = column.head(_SAMPLED_ROWS).dropna().drop_duplicates()
    return _are_whole(numbers) and bool(((numbers >= 10**6) & (numbers % 100 > 0)).mean() > 0.9)


def _may_be_births(column: pd.Series) -> bool:
    """Return whether the dates are whole days that range over at least ten years."""
    days = to_seconds(column.dropna(), text_format(column)) / 86_400
    return bool(np.ptp(days) > 3650 and ((days - days[0]) % 1 == 0).all())


def _are_whole(column: pd.Series) -> bool:
    return holds_numbers(column) and bool((column.head(_SAMPLED_ROWS).dropna() % 1 == 0).all())


def _are_codes(column: pd.Series, values: Codes) -> bool:
    """Return whether the distinct values look issued, like account numbers, and not measured."""
    distinct = column[(values >= 0) & ~pd.Index(values).duplicated()]
    if len(distinct) < _MIN_VALUES:
        return False
    if not _are_whole(column):
        texts = distinct.head(_SAMPLED_ROWS).astype(str)
        return bool(texts.str.contains(r"\d\d|@").mean() > 0.9 and not holds_numbers(column))
    numbers = np.sort(distinct.to_numpy(dtype=float))
    low, high = numbers[0], numbers[-1]
    if low < 0 or (numbers % 10 == 0).mean() > 0.5:
        return False
    digits = len(f"{high:.0f}")
    if low >= 10**6 and len(f"{low:.0f}") == digits:
        return True
    if high - low < 1.1 * len(numbers):
        # A run of numbers is a serial, unless it could be of ages, days or years.
        return bool(low >= 10**4 or len(numbers) == (values >= 0).sum() >= 5 * _MIN_VALUES)
    # Kolmogorov's distance from an even spread, which measured amounts seldom have.
    gap = np.abs((numbers - low) / (high - low) - np.linspace(0, 1, len(numbers))).max()
    fills_its_digits = digits >= 4 and low < 0.15 * 10**digits and high > 0.95 * 10**digits
    return bool(gap < 1.7 / np.sqrt(len(numbers)) and (low >= 10**5 or fills_its_digits))
