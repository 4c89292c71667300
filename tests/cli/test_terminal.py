import argparse
import io
import logging
import shlex
import sys
from threading import Event

import pytest

from dedupe_spark.cli import stage_display
from dedupe_spark.cli.parser import build_parser
from dedupe_spark.progress import log

COMMANDS = next(each.choices for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_gives_every_default_and_an_example_that_parses(name):
    command = COMMANDS[name]
    alternatives = {
        flag for group in command._mutually_exclusive_groups if group.required for flag in group._group_actions
    }
    optional = [flag for flag in command._actions[1:] if flag.option_strings and not flag.required]
    assert [flag.dest for flag in optional if "by default" not in flag.help and flag not in alternatives] == []
    examples = command.format_help().rpartition("example")[2].splitlines()[1:]
    assert examples
    for example in examples:
        assert build_parser().parse_args(shlex.split(example.partition(">")[0])[1:]).command == name


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.shows_tasks = lambda: is_terminal, Event()

    def write(self, text):
        written = super().write(text)
        if "tasks" in text:
            self.shows_tasks.set()
        return written


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_stage_shows_a_bar_on_a_terminal_and_lines_in_a_log(is_terminal, monkeypatch, caplog):
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal))
    monkeypatch.setattr(log, "handlers", [stage_display.AboveTheBar(screen)])
    monkeypatch.setattr(stage_display, "FIRST_LINE_SECONDS", 0.01)
    with caplog.at_level(logging.INFO, log.name), stage_display.displayed("score", lambda: (3, 8)):
        assert screen.shows_tasks.wait(60)
    assert ("\r" in screen.getvalue()) == is_terminal
    assert ("| 3 of 8 tasks" if is_terminal else "3 of this step's 8 tasks done\n") in screen.getvalue()
