import sys
from typing import NamedTuple

import pytest

from landclass import cli
from tests.open_files import windows_rule
from tests.support import QUICK, ROOT, Project


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if any(item.path.is_relative_to(ROOT / name) for name in QUICK):
            item.add_marker(pytest.mark.quick)


@pytest.fixture(autouse=True)
def breaches(tmp_path_factory):
    """Fails a test that deletes or moves an open file, even if the refusal is swallowed."""
    with windows_rule(tmp_path_factory.getbasetemp()) as found:
        yield found
    assert not found, "Windows would refuse this"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["landclass", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
