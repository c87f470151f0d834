import pytest

from tests.command.harness import seguard as seguard
from tests.report.parts import Page


@pytest.fixture
def report(seguard, tmp_path):
    """Runs the command, which must succeed, and returns its page."""

    def run(*arguments):
        out = tmp_path / "page.html"
        result = seguard("report", *arguments, "--out", out)
        assert result.status == 0, result.err
        return Page(out, result.err)

    return run
