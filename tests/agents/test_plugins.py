import asyncio
import sys
import threading
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
import yaml

import synthony_eval as api
from synthony_eval import Answer, InputError
from synthony_eval.benchmark.registry import REGISTRIES
from tests.provider.script import Say

ALPHABETICAL = """
from synthony_eval import Answer

class Alphabetical:
    def __init__(self, backwards: bool = False):
        self.backwards = backwards

    async def rank(self, case):
        return Answer(sorted(case.candidates, reverse=self.backwards))
"""


def run(agent, **options):
    [finished] = api.run(agent=agent, suite="tiny", **options)
    return finished


def test_a_python_file_is_an_agent(tiny_suite):
    Path("mine.py").write_text(ALPHABETICAL)
    finished = run("mine.py")
    assert (finished.header.agent.name, finished.header.agent.track) == ("mine", "zero-knowledge")
    assert finished.results[0].ranking[0] == "AIM"


def test_an_agent_file_gives_a_python_class_its_settings(tiny_suite):
    Path("agents").mkdir()
    Path("agents/code.py").write_text(ALPHABETICAL)
    file = Path("agents/mine.yaml")
    file.write_text("strategy: code.py:Alphabetical\nsettings: {backwards: true}")
    assert run("mine").results[0].ranking[-1] == "AIM"

    file.write_text("strategy: code.py\nsettings: {backward: true}")
    with pytest.raises(InputError, match="did you mean 'backwards'"):
        run("mine")


def test_an_installed_package_adds_an_agent_by_entry_point(tiny_suite, monkeypatch, tmp_path):
    Path("my_plugin.py").write_text(ALPHABETICAL)
    info = Path("my_plugin-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[synthony_eval.agents]\nabc = my_plugin:Alphabetical\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert run("abc").results[0].ranking[0] == "AIM"
    assert "abc" in [item.name for item in api.available("agents")]


def test_an_object_is_fitted_afresh_for_each_fold(tiny_suite):
    class Hoarder:
        def __init__(self):
            self.tables = set()

        def fit(self, solved):
            self.tables |= {one.table for one in solved}

        async def rank(self, case):
            return Answer(case.candidates, reason=" ".join(sorted(self.tables)))

    finished = run(Hoarder(), split="all")
    assert finished.header.agent.track == "oracle-informed"
    for result in finished.results:
        assert set(result.reason.split()) == set(tiny_suite.profiles) - {result.table}


def test_state_on_a_files_class_does_not_pass_between_folds(tiny_suite):
    Path("hoarder.py").write_text("""
from synthony_eval import Answer
class Hoarder:
    tables = set()
    def fit(self, solved): self.tables |= {one.table for one in solved}
    async def rank(self, case): return Answer(case.candidates, " ".join(self.tables))
""")
    results = run("hoarder.py", split="all").results
    assert all(len(one.reason.split()) == 5 and one.table not in one.reason for one in results)


def test_a_class_that_asks_for_a_model_has_its_calls_logged(tiny_suite, provider):
    class Asker:
        def __init__(self, model):
            self.model = model

        async def rank(self, case):
            message = {"role": "user", "content": f"For {case.intent.name}?"}
            request = api.Request(messages=[message], candidates=case.candidates, seed=case.seed)
            return Answer(case.candidates, reason=(await self.model.complete(request)).text)

    finished = run(Asker, model=provider.settings())
    assert provider.count == 9
    assert sorted(call.case for call in finished.calls()) == sorted(finished.header.case_ids)


def test_an_agent_that_gives_up_on_a_slow_provider_is_not_scored_for_it(tiny_suite, provider):
    class Impatient:
        def __init__(self, model):
            self.model = model

        async def rank(self, case):
            message = {"role": "user", "content": "Well?"}
            request = api.Request(messages=[message], candidates=case.candidates, seed=case.seed)
            await asyncio.wait_for(self.model.complete(request), 0.1)

    provider.script = Say("Late.", delay=5)
    finished = run(Impatient, model=provider.settings())
    assert (finished.summary.finished, finished.summary.failed) == (0, 0)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("return 7", "must return an Answer or a list of names, not int"),
        ("return dict.fromkeys(case.candidates, 1)", "not dict"),
        ("return set(case.candidates)", "a list of names"),
        ("return Answer(case.candidates, calls=[{}])", "a list of ReportedCall"),
        ("return Answer(case.candidates[:-1])", "leaves out"),
        ("return Answer(set(case.candidates))", "a list of names"),
        ("return Answer(None)", "no ranking"),
    ],
)
def test_an_agent_with_no_valid_ranking_fails_its_cases(tiny_suite, body, error):
    source = f"from synthony_eval import Answer\nclass A:\n async def rank(self, case): {body}"
    Path("bad.py").write_text(source)
    finished = run("bad.py")
    assert (finished.summary.failed, finished.summary.metrics["ndcg"]) == (9, 0)
    assert error.lower() in finished.results[0].error.lower()


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("raise KeyError('oops')", "raised KeyError('oops') (bad.py, line 3)"),
        ("raise SystemExit", "raised SystemExit"),
        ("raise OSError('at=/home/a/x, sk-0123456789abcdef')", "at=x, [hidden]"),
    ],
)
def test_an_agent_that_crashes_on_some_cases_fails_those(tiny_suite, body, error):
    Path("bad.py").write_text(
        "class A:\n async def rank(self, case):\n"
        f"  if case.intent.name == 'privacy': {body}\n  return case.candidates"
    )
    finished = run("bad.py")
    failed = [result for result in finished.results if result.status == "failed"]
    assert (finished.summary.complete, [result.metrics.ndcg for result in failed]) == (
        True,
        [0] * 3,
    )
    assert error in failed[0].error


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.py", "x = 1\ndef (", r"a\.py, line 2: SyntaxError"),
        ("a.py", "x = 1\n\nimport nosuch", r"a\.py, line 3: ModuleNotFoundError"),
        ("a.py", "x = 1", "defines no agent"),
        ("a.py", "def rank(case, trial_runner): ...", "async def rank"),
        ("a.py", "def rank(): ...", "must take the case"),
        ("a.py", "def a(case): ...\ndef b(case): ...", "defines 2 agents: a, b"),
        ("a.py", "class A:\n async def rank(s, c): ...\n async def fit(s, c): ...", "plain `def`"),
        ("a.yaml", "strategy: kn", "Did you mean 'knn'"),
        ("a.yaml", "strategy: knn\nsettings: {k: 0}", "k: Input should be greater than 0"),
        ("a.yaml", "strategy: knn\nprompt: zero-shot", "takes no prompt"),
        ("a.yaml", "strategy: llm", "needs a `prompt`"),
        ("a.yaml", "strategy: llm\nprompt: agentic\ntools: [inspect]", "Unknown tool"),
        ("a.yaml", "strategy: synthony\nsettings: {rules: {exclude: [CRAT]}}", "'CART'"),
    ],
)
def test_a_broken_agent_is_refused(tiny_suite, name, text, message):
    Path(name).write_text(text)
    model = {"model": "openai/x"} if "llm" in text else {}
    with pytest.raises(InputError, match=message):
        run(name, **model)


def test_a_users_registry_replaces_the_published_one(tiny_suite):
    registry = yaml.safe_load(REGISTRIES.find("published").text)
    best = {"skew": 4, "cardinality": 4, "zipf": 4, "small": 4, "correlation": 4}
    registry["synthesizers"]["NFlow"] = {"levels": best, "quality": 1}
    Path("mine.yaml").write_text(yaml.safe_dump(registry))
    finished = run("synthony-no-factors", registry="mine.yaml")
    assert {result.ranking[0] for result in finished.results} == {"NFlow"}
    assert (finished.header.registry.name, finished.header.agent.track) == ("mine", "registry")
    assert finished.header.label == "synthony-no-factors · own mine registry"

    del registry["synthesizers"]["AIM"]
    Path("mine.yaml").write_text(yaml.safe_dump(registry))
    with pytest.raises(InputError, match=r"entry for AIM in mine\.yaml"):
        run("synthony-no-factors", registry="mine.yaml")


def test_an_agent_that_changes_its_registry_changes_only_its_own_copy(tiny_suite):
    class Meddler:
        def __init__(self, registry):
            del registry.synthesizers["AIM"]

        def rank(self, case):
            return case.candidates

    assert "AIM" in run(Meddler).header.registry.content.synthesizers
    assert run("synthony-no-factors").summary.complete


@pytest.mark.parametrize(
    "source",
    [
        "def rank(case): return sorted(case.candidates)",
        "async def rank(case): return tuple(sorted(case.candidates))",
        "def _key(case): ...\ndef by_name(case): return sorted(case.candidates)",
        "def describe(case): ...\ndef rank(task): return sorted(task.candidates)",
        "class A:\n def rank(self, case): return sorted(case.candidates)",
        "from asyncio import *\ndef rank(case): return run(sleep(0, sorted(case.candidates)))",
    ],
    ids=["function", "async", "any name", "rank wins", "def rank", "own event loop"],
)
def test_a_plain_function_or_method_may_return_a_list(tiny_suite, source):
    Path("mine.py").write_text(source)
    rankings = {result.ranking for result in run("mine.py").results}
    assert rankings == {tuple(sorted(tiny_suite.definition["candidates"]))}


def test_a_functions_parameters_are_its_evidence_and_its_settings(tiny_suite):
    def by_quality(case, registry):
        return case.rank_by({name: entry.quality for name, entry in registry.synthesizers.items()})

    finished = run(by_quality)
    assert (finished.header.agent.name, finished.header.agent.track) == ("by_quality", "registry")
    assert finished.results[0].ranking[0] == "CART"

    Path("code.py").write_text(
        "def rank(case, back: bool = False): return sorted(case.candidates, reverse=back)"
    )
    Path("mine.yaml").write_text("strategy: code.py:rank\nsettings: {back: true}")
    assert run("mine.yaml").results[0].ranking[-1] == "AIM"


def test_a_plain_rank_that_exhausts_an_iterator_fails_and_does_not_hang(tiny_suite):
    Path("mine.py").write_text(
        "def rank(case):\n if case.profile.rows < 999: next(iter(()))\n return case.candidates"
    )
    errors = {result.error for result in run("mine.py").results}
    assert errors == {None, "The agent raised RuntimeError('StopIteration') (mine.py, line 2)."}


def test_each_agent_and_fold_gets_the_helpers_beside_it_afresh(tiny_suite, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for folder, backwards in (("a", False), ("b", True)):
        Path(folder).mkdir()
        Path(folder, "notebook.py").write_text(f"BACKWARDS = {backwards}\nTABLES = set()")
        Path(folder, f"{folder}.py").write_text("""
import notebook
from synthony_eval import Answer
class Agent:
    def fit(self, solved): notebook.TABLES |= {example.table for example in solved}
    def rank(self, case):
        ranking = sorted(case.candidates, reverse=notebook.BACKWARDS)
        return Answer(ranking, " ".join(notebook.TABLES))
""")
    a, b = api.run(agent=["a/a.py", "b/b.py"], suite="tiny", split="all")
    assert a.results[0].ranking[0] == b.results[0].ranking[-1] == "AIM"
    for result in a.results:
        assert set(result.reason.split()) == set(tiny_suite.profiles) - {result.table}


SEEN = set()


def hoarders():
    """Agents that keep what they learn outside their instance, each in another place."""
    enclosed = set()
    client = SimpleNamespace(lock=threading.Lock())

    class InClass:
        tables = set()

        def store(self):
            return self.tables

        def fit(self, solved):
            self.store().update(one.table for one in solved)

        def rank(self, case):
            with client.lock:
                return Answer(case.candidates, " ".join(self.store()))

    class InBase(InClass):
        def store(self):
            return super().store()

    class InGlobal(InClass):
        def store(self):
            return SEEN

    class InClosure(InClass):
        def store(self):
            return enclosed

    return {"class": InClass, "object": InBase(), "global": InGlobal, "closure": InClosure}


@pytest.mark.parametrize("place", hoarders())
def test_state_of_a_passed_agent_does_not_pass_between_folds(tiny_suite, place):
    for result in run(hoarders()[place], split="all", intent="privacy").results:
        assert set(result.reason.split()) == set(tiny_suite.profiles) - {result.table}


def test_a_passed_function_keeps_no_other_folds_calibrated_registry(tiny_suite):
    seen = set()

    def rank(case, registry):
        seen.add(registry.synthesizers["CART"].quality)
        return Answer(case.candidates, str(len(seen)))

    finished = run(rank, split="all", intent="privacy", registry="calibrated")
    assert {result.reason for result in finished.results} == {"1"}


def test_helpers_are_fresh_also_in_a_folder_that_the_host_imports_from(tiny_suite, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("memory.py").write_text("TABLES = set()")
    Path("a.py").write_text("""
from memory import TABLES
from synthony_eval import Answer
class Agent:
    def fit(self, solved): TABLES.update(example.table for example in solved)
    def rank(self, case): return Answer(case.candidates, " ".join(TABLES))
""")
    assert all(one.table not in one.reason for one in run("a.py", split="all").results)


LATE_IMPORTS = """
from synthony_eval import Answer
class Agent:
    def fit(self, solved):
        from kit import learning
        learning.learn(solved)
    def rank(self, case):
        import kit.memory
        return Answer(case.candidates, " ".join(kit.memory.TABLES))
"""


@pytest.fixture
def kit(tiny_suite, monkeypatch):
    """A package of the user's, which remembers tables. The host forgets it after the test."""
    monkeypatch.syspath_prepend(Path.cwd())
    Path("kit").mkdir()
    Path("kit/memory.py").write_text("TABLES = set()")
    Path("kit/learning.py").write_text(
        "def learn(solved):\n from .memory import TABLES\n TABLES.update(s.table for s in solved)"
    )
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "kit"]:
        del sys.modules[name]


def test_a_helper_that_is_imported_inside_a_function_is_the_folds_own(tiny_suite, kit):
    Path("a.py").write_text(LATE_IMPORTS)
    for result in run("a.py", split="all", intent="privacy").results:
        assert set(result.reason.split()) == set(tiny_suite.profiles) - {result.table}


def test_a_passed_class_that_imports_a_helper_inside_a_function_is_refused(kit):
    Path("kit/agent.py").write_text(LATE_IMPORTS)
    with pytest.raises(InputError, match=r"Agent\.fit imports kit, which all folds"):
        run(import_module("kit.agent").Agent)


def test_a_class_from_a_notebook_gets_its_own_copy_of_a_helper(tiny_suite, kit, monkeypatch):
    monkeypatch.setitem(sys.modules, "cell", notebook := ModuleType("cell"))
    cell = """
from kit import memory
from synthony_eval import Answer
class Agent:
    def fit(self, solved): memory.TABLES.update(example.table for example in solved)
    def rank(self, case): return Answer(case.candidates, " ".join(memory.TABLES))
"""
    exec(cell, vars(notebook))
    for result in run(notebook.Agent, split="all", intent="privacy").results:
        assert set(result.reason.split()) == set(tiny_suite.profiles) - {result.table}


def test_an_object_may_hold_a_client_that_cannot_be_copied(tiny_suite):
    class WithClient:
        def __init__(self):
            self.client = threading.Lock()

        def rank(self, case):
            return case.candidates

    class Learning(WithClient):
        def fit(self, solved): ...

    assert api.run(agent=[WithClient(), Learning()], suite="tiny", sample=1).complete


@pytest.mark.parametrize("wrap", [lambda rank: rank, partial], ids=["function", "partial"])
def test_resume_refuses_a_passed_agent_whose_own_module_has_changed(kit, wrap):
    source = "KEY = len\ndef rank(case): return sorted(case.candidates, key=KEY)\n"
    Path("kit/agent.py").write_text(source)
    agent = wrap(import_module("kit.agent").rank)
    path = run(agent).path
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:3]))
    Path("kit/agent.py").write_text(source.replace("len", "str.lower"))
    with pytest.raises(InputError, match=r"kit\.agent.* has changed"):
        api.resume(path, agent=agent)


def test_resume_refuses_a_change_in_the_projects_module_that_a_file_in_agents_imports(kit):
    Path("agents").mkdir()
    Path("agents/a.py").write_text("import kit.memory\ndef rank(case): return case.candidates")
    path = run("a").path
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:3]))
    Path("kit/memory.py").write_text("TABLES = []")
    with pytest.raises(InputError, match=r"kit\.memory.* has changed"):
        api.resume(path)


@pytest.mark.parametrize("changed", ["ordering.py", "parts/deep.py"])
def test_resume_refuses_an_agent_whose_helper_module_has_changed(tiny_suite, monkeypatch, changed):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("parts").mkdir()
    Path("parts/deep.py").write_text("BACKWARDS = False\n")
    Path("ordering.py").write_text("from parts import deep\n")
    Path("mine.py").write_text(
        "def rank(case):\n import ordering\n"
        " return sorted(case.candidates, reverse=ordering.deep.BACKWARDS)"
    )
    path = run("mine.py").path
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:3]))
    before = Path(changed).read_text()
    Path(changed).write_text(f"{before}BACKWARDS = True\n")
    with pytest.raises(InputError, match="has changed"):
        api.resume(path)
    Path(changed).write_text(before)
    assert api.resume(path).complete
