"""run.py, with a stand-in for uv."""

import subprocess

import pytest

import run


@pytest.fixture
def uv_calls(monkeypatch):
    """Of a uv that can't reach PyTorch's own index, on a Linux machine with no GPU."""
    calls = []

    def uv(*arguments, **options):
        calls.append(arguments)
        if arguments[0] == "venv":
            (arguments[-1] / "pyvenv.cfg").write_text(f"version_info = {arguments[-2]}.1")
        if "--torch-backend" in arguments:
            raise subprocess.CalledProcessError(2, arguments)

    monkeypatch.setattr(run, "get_uv", lambda _: uv)
    monkeypatch.setattr(run.shutil, "which", lambda _: None)
    monkeypatch.setattr(run.sys, "platform", "linux")
    return calls


def test_an_environment_is_made_once_for_the_projects_python_and_then_added_to(uv_calls, tmp_path):
    (tmp_path / "pyvenv.cfg").write_text("version = 3.11.7")
    for requirements in (["demo"], ["tests"], ["demo"]):
        run.environment(tmp_path, requirements)
    create, *installs = uv_calls
    assert (run.ROOT / ".python-version").read_text().strip() in create
    assert [call[-1] for call in installs] == ["torch", "demo", "torch", "tests"]


def test_uv_is_given_the_mirror_and_the_ca_that_pip_has():
    config = (
        ":env:.index-url='https://mirror.example/simple?a=b'\n"
        "global.cert='C:\\\\company.pem'\n"
        "global.index-url='https://overridden.example/simple'\n"
    )
    assert run.uv_variables(config) == {
        "UV_SYSTEM_CERTS": "1",
        "UV_DEFAULT_INDEX": "https://mirror.example/simple?a=b",
        "SSL_CERT_FILE": "C:\\company.pem",
    }
