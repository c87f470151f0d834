"""What the commands write, and what they leave alone."""

import os
import stat
import sys
from pathlib import Path

import pytest

from semantic_entropy_guard.files.out import require_safe_out
from semantic_entropy_guard.files.saving import save_text
from tests.command.harness import write_rows
from tests.support import scripted_guard

TESTS = Path(__file__).parents[1]
ROW = {"question": "How long?", "answer": "30 days", "samples": ["30 days"] * 3}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes, links and pipes")


@pytest.mark.parametrize(
    "arguments",
    [
        ["calibrate", "a.jsonl", "--max-error", 0.5, "--out"],
        ["audit", "app:chain", "a.jsonl", "--out"],
        ["audit", "--run", "a.jsonl", "--qrels", "a.jsonl", "--k", 1, "--out"],
        ["protocol", "pilot", "--out"],
        ["report", "a.jsonl", "--out"],
        ["demo", "--report"],
        ["score", "a.jsonl", "--out"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_no_command_replaces_a_file_of_the_users(seguard, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    write_rows(Path("a.jsonl"), [ROW])
    Path("index.html").write_text("<title>Our shop</title>")
    run = seguard(*arguments, "index.html")
    assert (run.status, Path("index.html").read_text()) == (2, "<title>Our shop</title>")
    assert "ame another file, or delete it" in run.err


def test_only_an_earlier_file_of_the_same_kind_is_replaced(seguard, tmp_path):
    log, page = TESTS / "calibration/fixtures/log-format-1.jsonl", tmp_path / "page.html"
    assert seguard("report", log, "--out", page).status == 0
    earlier = {
        "a calibration": next(TESTS.rglob("calibration-format-1.json")),
        "an audit": next(TESTS.rglob("audit-format-1.json")),
        "an experiment": next(TESTS.rglob("protocol-format-1.json")),
        "a report": page,
    }
    for kind, own in earlier.items():
        for path in [*earlier.values(), log]:
            (out := tmp_path / "out").write_bytes(path.read_bytes())
            if path == own:
                require_safe_out(out, kind)
            else:
                with pytest.raises(ValueError, match=f"is not {kind}"):
                    require_safe_out(out, kind)


@posix
def test_saving_keeps_a_link_and_spares_a_pipe(tmp_path):
    (link := tmp_path / "current.json").symlink_to("first.json")
    save_text(link, "new", private=False)
    assert link.is_symlink() and (tmp_path / "first.json").read_text() == "new"
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(ValueError, match="not an ordinary file"):
        save_text(pipe, "new", private=False)


@posix
def test_files_that_hold_text_are_private_unless_their_owner_made_them_otherwise(seguard, tmp_path):
    log, shared, out = (tmp_path / name for name in ("log.jsonl", "shared.jsonl", "out.jsonl"))
    shared.touch()
    shared.chmod(0o640)
    for path in (log, shared):
        scripted_guard(log=path).score(**ROW)
    assert seguard("score", log, "--out", out).status == 0
    assert [stat.S_IMODE(p.stat().st_mode) for p in (log, shared, out)] == [0o600, 0o640, 0o600]
