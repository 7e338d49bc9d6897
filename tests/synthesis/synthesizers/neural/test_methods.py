"""What the four networks promise beyond the contract of every synthesizer."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synthony_eval import InputError, Table, create_synthesizer
from synthony_eval.synthesis.synthesizers.methods import NEURAL
from tests.synthesis.synthesizers.awkward import people, related
from tests.synthesis.workers.loopback import loopback_cluster

torch = pytest.importorskip("torch", reason="needs the [synth] extra")

pytestmark = pytest.mark.slow
every_network = pytest.mark.parametrize("name", NEURAL)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
ENOUGH_STEPS = {"AutoDiff": 800, "NFlow": 300, "TabDDPM": 600, "TVAE": 900}


def torch_state():
    generators = [torch.get_rng_state(), *torch.cuda.get_rng_state_all()]
    denormal = float(torch.tensor(1e-30, dtype=torch.float32) * 1e-10)
    settings = torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()
    return [state.tolist() for state in generators], denormal, settings


@every_network
@devices
def test_relationships_and_a_point_mass_are_learned(name, device):
    real = related()
    real["gain"] = np.where(real.group == "a", 0, np.exp(real.x)).round(2)
    method = create_synthesizer(name, steps=ENOUGH_STEPS[name], device=device)
    synthetic = method.fit(real, seed=0).sample(1500)
    first = synthetic.group == "a"
    assert synthetic.x.corr(synthetic.y) > 0.9
    assert synthetic.x[~first].mean() - synthetic.x[first].mean() == pytest.approx(4, abs=0.6)
    assert (synthetic.gain[first] == 0).mean() > 0.85
    assert (synthetic.gain[~first] == 0).mean() < 0.15
    assert (synthetic.noise == "p").mean() == pytest.approx((real.noise == "p").mean(), abs=0.08)


@every_network
@devices
def test_torch_is_left_as_found_and_its_state_does_not_reach_the_rows(name, device):
    def rows():
        before = torch_state()
        synthetic = (
            create_synthesizer(name, steps=20, device=device).fit(related(), seed=3).sample(50)
        )
        assert torch_state() == before
        return synthetic

    first, threads = rows(), torch.get_num_threads()
    torch.rand(5, device=device)
    torch.set_num_threads(threads + 1)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            pd.testing.assert_frame_equal(rows(), first, check_exact=True)
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_num_threads(threads)


@every_network
@needs_gpu
@pytest.mark.parametrize(
    "columns",
    [slice(None), ["member", "size", "town"], ["age", "half_life"], ["town"], ["height"]],
    ids=["every kind", "categories", "numbers", "one category", "one number"],
)
def test_a_gpu_is_used_and_repeats_from_a_seed(name, columns):
    real = people(3000).loc[:, columns]
    torch.cuda.reset_peak_memory_stats()
    idle = torch.cuda.memory_allocated()
    first, again, other = (
        create_synthesizer(name, steps=100, device="cuda").fit(real, seed=seed)
        for seed in (0, 0, 1)
    )
    assert torch.cuda.max_memory_allocated() > idle
    # One more than a whole chunk, since a GPU sums a single row by another algorithm.
    synthetic = first.sample(2049)
    assert synthetic.dtypes.equals(real.dtypes)
    assert synthetic.equals(pickle.loads(pickle.dumps(again)).sample(2049))
    assert not synthetic.equals(other.sample(2049))


@every_network
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_gpu_that_is_not_there_says_what_to_do(name):
    # It can be made here, to be fitted on another machine.
    method = create_synthesizer(name, device="cuda")
    for use in (method.check_device, lambda: method.fit(related())):
        with pytest.raises(InputError, match=r"needs a GPU.*Use the device 'cpu'"):
            use()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_is_looked_for_where_the_cells_are_measured(cli, tmp_path_factory):
    related(60).to_csv("real.csv", index=False)
    line = ["measure", "real.csv", "--synthesizer", "TVAE", "--seeds", 1, "--device", "cuda"]
    here = cli(*line)
    assert (here.code, Path("measurements.jsonl").exists()) == (2, False)
    assert "needs a GPU" in here.err
    with loopback_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_worker()
        (cell,) = cli(*line, "--scheduler", cluster.address, "--json").json["cells"]
    # This worker has no GPU either, but it is the one that says so.
    assert "needs a GPU" in str(cell["failure"])


@needs_gpu
def test_a_gpu_number_that_is_too_high_is_refused():
    with pytest.raises(InputError, match="Choose from cuda:0"):
        create_synthesizer("TVAE", device="cuda:99").fit(related())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "gpu"}, "Unknown device 'gpu'"),
        ({"device": "cuda:first"}, "Unknown device 'cuda:first'"),
        ({"steps": 0}, "'steps'.*greater than 0"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        create_synthesizer("TVAE", **settings)


@every_network
def test_a_sample_of_several_chunks_does_not_repeat_itself(name):
    synthetic = create_synthesizer(name, steps=10).fit(related(), seed=0).sample(2500)
    assert synthetic.duplicated().mean() < 0.05


@devices
def test_tabddpm_keeps_the_share_of_a_rare_class_however_little_it_trains(device):
    frame = related(2000).assign(sick=lambda rows: rows.x > rows.x.quantile(0.95))
    kinds = dict.fromkeys(frame, "categorical") | {"x": "numeric", "y": "numeric"}
    method = create_synthesizer("TabDDPM", steps=1, device=device).fit(
        Table(frame, kinds, target="sick")
    )
    assert method.sample(2000).sick.mean() == pytest.approx(0.05, abs=0.015)


def test_tabddpm_learns_a_table_that_is_only_its_target():
    frame = pd.DataFrame({"sick": ["no"] * 2700 + ["yes"] * 300})
    method = create_synthesizer("TabDDPM", steps=150).fit(
        Table(frame, {"sick": "categorical"}, target="sick")
    )
    assert (method.sample(2000).sick == "yes").mean() == pytest.approx(0.1, abs=0.04)
