"""Sets up .venv if it has to, then runs the demo, the tests, the linters or the benchmarks.

python3 run.py demo | test [PYTEST OPTIONS] | quick | lint | benchmark DATA_FOLDER [PARTS]
python3 run.py train DATA_FOLDER
"""

import ast
import hashlib
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
TASKS = {
    "demo": [["seguard", "demo"]],
    "test": [["pytest"]],
    "quick": [["pytest", "--quick"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "benchmark": [["python", "-m", "benchmarks"]],
    "train": [["python", "-m", f"training.{part}"] for part in ("sentences", "verifier", "risk")],
}


def environment(folder, requirements):
    """The folder of programs of a virtual environment that has these requirements."""
    version = (ROOT / ".python-version").read_text().strip()
    recipe = (ROOT / "pyproject.toml").read_bytes() + repr([version, requirements]).encode()
    done = folder / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if not done.exists():
        print(f"Installing into {folder}. The first time takes a few minutes.", file=sys.stderr)
        uv = get_uv(ROOT / ".venv-uv")
        if python_version(folder) != version:
            # uv takes this version from the machine if it is there, and otherwise downloads it.
            uv("venv", "--clear", "--seed", "--no-project", "--python", version, folder)
        if sys.platform == "linux" and not shutil.which("nvidia-smi"):
            install_cpu_torch(uv, folder)
        uv("pip", "install", "--python", folder, *requirements)
        done.touch()
    return folder / PROGRAMS


def python_version(folder):
    """Of a virtual environment, as in .python-version, or None if there is none."""
    config = folder / "pyvenv.cfg"
    found = config.exists() and re.search(rb"(?m)^version\w* = (\d+\.\d+)", config.read_bytes())
    return found[1].decode() if found else None


def get_uv(folder):
    """A function that runs uv. It is a copy of our own, as one on the PATH may be too old."""
    pip = [folder / PROGRAMS / "python", "-m", "pip"]
    if not (program := shutil.which("uv", path=folder / PROGRAMS)):
        venv.create(folder, clear=True, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([*pip, "install", "--quiet", "uv>=0.14"], check=True)
        program = folder / PROGRAMS / "uv"
    pip_config = subprocess.check_output([*pip, "config", "list"], text=True)
    variables = {**uv_variables(pip_config), **os.environ}

    def uv(*arguments, **options):
        command = [program, "--quiet", *arguments]
        subprocess.run(command, cwd=ROOT, env=variables, check=True, **options)

    return uv


def uv_variables(pip_config):
    """uv doesn't read pip's settings, which is where a company puts its mirror and its CA."""
    settings = dict(line.split("=", 1) for line in pip_config.splitlines() if "=" in line)
    variables = {"UV_SYSTEM_CERTS": "1"}
    for option, variable in (("index-url", "UV_DEFAULT_INDEX"), ("cert", "SSL_CERT_FILE")):
        for section in ("global", "install", ":env:"):  # a later one overrides, as in pip
            if value := settings.get(f"{section}.{option}"):
                variables[variable] = ast.literal_eval(value)
    return variables


def install_cpu_torch(uv, folder):
    """On Linux the ordinary build brings gigabytes of CUDA, which this machine can't use."""
    cpu_build = ["--python", folder, "--torch-backend", "cpu", "torch"]
    try:
        uv("pip", "install", *cpu_build, capture_output=True)
    except subprocess.CalledProcessError:
        print("No CPU build of PyTorch is in reach; taking the ordinary one.", file=sys.stderr)


def main(task=None, *arguments):
    if task not in TASKS:
        sys.exit(__doc__)
    requirements = ["-e", "."] if task == "demo" else ["-e", ".[all]", "--group", "dev"]
    try:
        programs = environment(ROOT / ".venv", requirements)
        for program, *options in TASKS[task]:
            subprocess.run([programs / program, *options, *arguments], cwd=ROOT, check=True)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
