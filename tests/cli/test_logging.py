"""Warnings and progress reach stderr, unless an application's own logging takes them."""

import logging
from pathlib import Path

import pytest

import synthony_eval as api
from tests.provider.script import Fail

pytestmark = pytest.mark.usefixtures("tiny_suite")


def run_with_a_retry(provider, **options):
    provider.queue(Fail(503, "Busy \x1b[2J"))
    api.run(agent="zero-shot", suite="tiny", intent="privacy", model=provider.settings(), **options)


def test_progress_is_shown_from_python_and_cannot_steer_the_terminal(provider, capsys):
    run_with_a_retry(provider)
    shown = capsys.readouterr().err
    assert "Retry 1: " in shown
    assert "\x1b" not in shown
    assert not logging.getLogger("synthony_eval").handlers


def test_an_application_that_logs_progress_gets_it_instead(provider, capsys, caplog):
    caplog.set_level(logging.INFO)
    run_with_a_retry(provider)
    assert "Retry 1: " in caplog.text
    assert "Retry" not in capsys.readouterr().err


def test_a_command_shows_a_warning_as_one_plain_line(cli):
    Path("mine.j2").write_text("Rank {{ candidates }}")
    shown = cli("prompt", "mine.j2", "--agent", "few-shot", "--suite", "tiny")
    assert shown.err == "Warning: mine.j2 does not use `examples`, so few-shot goes without it.\n"
