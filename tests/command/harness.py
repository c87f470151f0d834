"""Runs the command in this process."""

import json
import os
from dataclasses import dataclass

import pytest

from semantic_entropy_guard.checking import settings
from semantic_entropy_guard.cli import main
from semantic_entropy_guard.nli.models import Models
from tests.support import ScriptedJudge


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def verdicts(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def seguard(monkeypatch, capsys):
    """Calls the command with the scripted judge and no embedder, unless `real_models`."""

    def run(*arguments, real_models=False):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", os.environ | {"COLUMNS": "200"})
            if not real_models:
                patch.setattr(settings, "Models", lambda *_: Models(ScriptedJudge(), None))
            status = main([str(argument) for argument in arguments])
        return Run(status, *capsys.readouterr())

    return run


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
