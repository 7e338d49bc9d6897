from pathlib import Path

import pytest

import synthony_eval as api
from tests.provider.script import CANDIDATES, Fail, ranking

A, B, C, *REST = CANDIDATES


@pytest.fixture
def vote(tiny_suite, provider):
    """Runs `briefed` with some votes on one case, with the provider giving these answers."""
    tiny_suite.definition.update(test=["t1"], intents=["privacy"])
    tiny_suite.write()

    def one_run(votes, *answers):
        Path("a.yaml").write_text(f"strategy: llm\nprompt: briefed\nsettings: {{votes: {votes}}}")
        provider.queue(*answers)
        [run] = api.run(agent="a.yaml", suite="tiny", model=provider.settings())
        return run

    return one_run


def test_votes_are_combined_by_borda_count_and_a_failed_one_leaves_the_others(vote):
    orders = [(A, B, C), (C, B, A), (B, C, A)]
    first, *others = (ranking([*order, *REST]) for order in orders)
    [result] = vote(4, first, "No.", "No.", *others).results
    assert (result.status, result.ranking) == ("ranked", (B, C, A, *REST))
    assert [vote.ranking and vote.ranking[:3] for vote in result.votes] == [
        orders[0],
        None,
        *orders[1:],
    ]
    assert api.verify("runs").verified


def test_a_tie_keeps_the_order_shown(vote):
    [result] = vote(2, ranking(), ranking(CANDIDATES[::-1])).results
    assert result.ranking == result.shown


def test_each_vote_has_its_own_shuffle_and_the_first_is_the_single_votes_request(vote, provider):
    vote(1, ranking())
    assert vote(3, ranking(), ranking()).summary.spend.cached_calls == 1
    systems, users = zip(*(seen.messages for seen in provider.requests), strict=True)
    assert len({message["content"] for message in systems}) == 1
    assert len({message["content"] for message in users}) == len(users) == 3


def test_a_case_fails_only_if_every_vote_does(vote):
    [result] = vote(2, *["No."] * 4).results
    assert (result.status, result.spend.calls) == ("failed", 4)


def test_a_providers_fault_leaves_the_case_open_and_resume_buys_only_the_rest(vote, provider):
    run = vote(3, ranking(), Fail(401, "Bad key."))
    assert run.summary.finished == 0
    provider.queue(ranking(), ranking())
    [resumed] = api.resume(run)
    assert resumed.results[0].ranking == CANDIDATES
    assert len(provider.requests) == 4


@pytest.mark.parametrize("votes", [0, 101, "many"])
def test_an_impossible_number_of_votes_is_refused(vote, votes):
    with pytest.raises(api.InputError, match="votes"):
        vote(votes)
