"""Runs the examples on a page of the manual."""

import re
import shlex

from click.testing import CliRunner

from fieldcast.cli import main


def run_fieldcast(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, (arguments, result.output)


def extract_steps(page):
    """Python as text, and `fieldcast` commands as lists of arguments."""
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), flags=re.DOTALL):
        if language == "python":
            yield block
        else:
            commands = (shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines())
            yield from (command[1:] for command in commands if command[:1] == ["fieldcast"] and command[1] != "init")
