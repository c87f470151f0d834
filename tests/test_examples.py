"""The programs in examples/ run as they are, with their own models."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def output_of(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return output_of


@pytest.mark.parametrize("name", ["langchain_rag.py", "llamaindex_engine.py"])
def test_rag_answers_with_the_guard_and_without(run, name):
    output = run(name)
    assert "unguarded: '30 days'" in output
    assert output.count("  guarded:") == 2


def test_the_agent_runs_no_invented_call_and_reports_no_wrong_sum(run):
    output = run("agent.py")
    assert output.count("tool ran") == 2
    # A verdict's reason quotes what was withheld.
    shown = "".join(line for line in output.splitlines() if "flagged:" not in line)
    assert "A-12345" not in shown and "$250" not in shown and "answer: 'I refunded $25.'" in shown


def test_an_extraction_gets_a_risk_for_each_field(run):
    output = run("structured_extraction.py")
    assert "for supplier" in output and "for total" in output
