import json

import pytest

from synthony_eval.errors import InputError
from synthony_eval.tables.catalogue import read_catalogue
from synthony_eval.tables.load import load_table
from synthony_eval.tables.stress import profile


def test_the_catalogue_credits_seventy_tables():
    entries = read_catalogue().values()
    assert len(entries) == 70
    assert sum(entry.group == "paper" for entry in entries) == 7
    assert all(entry.credit and entry.target and "https://" in entry.url for entry in entries)


def test_every_table_reads_as_its_manifest_describes(shared):
    for listed in json.loads((shared / "tables" / "manifest.json").read_text()):
        name = listed["name"]
        table = load_table(name, data_dir=shared / "tables")
        stress = profile(table).stress
        assert table.frame.shape == (listed["rows"], listed["cols"]), name
        assert stress["skew"].value == pytest.approx(listed["max_abs_skew"], abs=1e-3), name
        assert stress["cardinality"].value == listed["max_categorical_levels"], name
        missing = table.frame.isna()
        assert missing.mean(axis=None) == pytest.approx(listed["missing_share"], abs=1e-6), name
        assert missing[table.target].sum() == listed["target_missing"], name
        is_classified = table.kinds[table.target] == "categorical"
        assert is_classified == (listed["task"] == "classification"), name
        assert not table.columns("date", "identifier"), name


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'abalone'"):
        load_table("abalon")
