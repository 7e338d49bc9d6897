import re
from pathlib import Path

import pytest

from synthony_eval import InputError, run_study
from synthony_eval.synthesis.study.study_definition import find_definition
from synthony_eval.synthesis.study.study_jobs import read_records
from synthony_eval.synthesis.study.study_plan import is_selective, plan_study
from synthony_eval.synthesis.workers.job import Limits
from tests.conftest import ROOT
from tests.synthesis.study.patients import FRAME, write_study


def plan(definition="own.yaml", variants=None, data_dir=None):
    return plan_study(definition, None, variants, None, data_dir)


def test_the_built_in_study_has_the_papers_variants_and_regressions():
    subjects = find_definition("utility")[0].tables.values()
    assert [len(subject.regressions) for subject in subjects] == [20, 24, 24]
    for subject in subjects:
        simple = [code for code in subject.codes if not is_selective(code)]
        assert (len(simple), len(subject.codes)) == (17, 25)
        assert list(subject.published) == simple


@pytest.mark.slow
def test_the_papers_tables_are_prepared_as_its_authors_did(shared):
    parts = plan("utility", "S", shared / "tables").tables
    assert [part.table.frame.shape for part in parts] == [(5000, 14), (10000, 13), (10430, 11)]
    polish, adult, _ = (
        [round(100 * share.real.values[0], 2) for share in part.analyses.shares.values()]
        for part in parts
    )
    assert polish == [17.8, 18.92, 3.54, 25.72]
    assert adult == [46.63, 22.45, 63.57, 75.5]
    logistic = [sum(model.family == "logistic" for model in p.analyses.regressions) for p in parts]
    assert logistic == [12, 17, 16]


def test_a_study_says_how_its_file_is_written():
    frame = FRAME.assign(age=["withheld", *FRAME.age[1:]])
    with pytest.warns(UserWarning, match="withheld"):
        plan(write_study(frame=frame))
    (part,) = plan(write_study(frame=frame, reading={"missing": "withheld"})).tables
    assert part.table.frame.age.isna().sum() == 1


def test_levels_are_merged_and_ordered_before_rows_are_picked():
    frame = FRAME.assign(age=[None, *FRAME.age[1:]])
    levels = {"ward": [{"far": ["south", "east"]}], "sex": ["M"]}
    options = {"levels": levels, "complete_rows": True, "first_rows": 100}
    (part,) = plan(write_study(Path("elsewhere"), frame, **options)).tables
    assert list(part.table.frame.pressure) == list(FRAME.pressure[1:101])
    assert list(part.table.frame.ward == "far") == list(FRAME.ward[1:101] != "north")
    names = [name for model in part.analyses.regressions for name in model.names if "[" in name]
    assert names == ["sex[F]", "ward[north]"]


def test_the_rows_the_levels_the_questions_and_the_seed_are_all_versioned():
    def version(**changes):
        return plan(write_study(**changes), "D").jobs(Limits(1, 1))[0].version

    changed = [
        version(frame=FRAME.assign(age=FRAME.age + 1)),
        version(levels={"sex": ["M"]}),
        version(regressions=["age ~ sex"]),
        version(top={"seed": 1}),
    ]
    assert version() == version(top={"pool": 50, "m": [1, 10]})
    assert len({version(), *changed}) == 5


def test_every_variant_gets_ten_releases_before_any_gets_more():
    starts = [job.releases.start for job in plan(write_study()).jobs(Limits(1, 1))]
    assert starts == [0] * 13 + [10] * 5


def test_the_example_in_the_docs_is_a_study():
    FRAME.to_csv("patients.csv", index=False)
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/study.md").read_text(), re.DOTALL)
    Path("own.yaml").write_text(example[1])
    assert len(plan().tables[0].synthesizers) == 19


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"regresions": []}, "did you mean 'regressions'"),
        ({"regressions": ["presure ~ age"]}, "own.yaml, table patients: .*Did you mean 'pressure'"),
        ({"columns": ["age", "age"]}, "lists 'age' twice"),
        ({"levels": {"ward": ["nort"]}}, "Did you mean 'north'"),
        ({"levels": {"ill": [True]}}, "Unknown level of ill 'true'"),
        ({"levels": {"sex": ["F", {"any": ["F", "M"]}]}}, "lists 'F' twice"),
        ({"variants": ["DV"]}, "List them under `order`"),
        ({"variants": ["CRAT"]}, "Did you mean 'CART'"),
        ({"predictors": {"age": ["wad"]}}, "`predictors`.*Did you mean 'ward'"),
        ({"classification": {"target": "pressure"}}, "too many to classify"),
        ({"distributions": ["ward"]}, "takes numeric columns"),
        (
            {"frame": FRAME.assign(pressure=FRAME.pressure[50:]), "first_rows": 50}
            | {"regressions": ["age ~ sex"]},
            "'pressure' has no value in these rows",
        ),
        ({"first_rows": 3}, "at least 10"),
        ({"table": "absent.csv"}, "absent.csv"),
        ({"variants": ["CART"], "order": ["age"]}, "`order` is for codes with V"),
        ({"variants": ["d"], "published": {"P": {"cio": 1}}}, "`published` has P"),
        ({"top": {"format": 2}}, "upgrade synthony-eval"),
    ],
)
def test_a_mistake_in_a_definition_is_reported_before_anything_is_written(changes, message):
    with pytest.raises(InputError, match=message):
        run_study(write_study(**changes))
    assert not Path("study.jsonl").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": "patient"}, "Did you mean 'patients'"),
        ({"variants": ["CC"]}, "Choose from: S, P, PT, D, DSe"),
        ({"pool": 0}, "pool"),
    ],
)
def test_a_study_is_narrowed_only_to_what_it_has(options, message):
    with pytest.raises(InputError, match=message):
        run_study(write_study(), **options)


def test_the_jobs_in_a_store_of_the_first_format_are_still_current():
    jobs = plan(write_study(top={"pool": 2}), "P").jobs(Limits(1, 1))
    stored = read_records(ROOT / "tests/formats/study-1.jsonl")
    assert {(job.key, job.version) for job in jobs} == set(stored)
