"""Sets up .venv if it has to, then runs the demo, the tests, the linters or the benchmarks.

python3 run.py demo | test [PYTEST OPTIONS] | lint | benchmark DATA_FOLDER [PARTS]
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
CPU_TORCH = "torch==2.13.0+cpu"
TASKS = {
    "demo": [["seguard", "demo"]],
    "test": [["pytest"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "benchmark": [["python", "-m", "benchmarks"]],
}


def environment(folder, requirements):
    """The folder of programs of a virtual environment that has these requirements."""
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    recipe = (ROOT / "pyproject.toml").read_bytes() + repr(requirements).encode()
    done = folder / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if not done.exists():
        print(f"Installing into {folder}. The first time takes a few minutes.", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        pip = [programs / "python", "-m", "pip", "install", "--quiet"]
        if sys.platform == "linux" and not shutil.which("nvidia-smi"):
            install_cpu_torch(pip, programs)
        subprocess.run([*pip, *requirements], cwd=ROOT, check=True)
        done.touch()
    return programs


def install_cpu_torch(pip, programs):
    """On Linux the ordinary build brings gigabytes of CUDA, which this machine can't use."""
    if subprocess.run([*pip, CPU_TORCH], capture_output=True).returncode == 0:
        return
    # None of pip's sources has a CPU build. uv knows where PyTorch keeps its own.
    subprocess.run([*pip, "uv"], check=True)
    uv = [programs / "uv", "pip", "install", "--python", programs / "python"]
    if subprocess.run([*uv, "--torch-backend", "cpu", "torch"]).returncode:
        print("No CPU build of PyTorch is in reach; taking the ordinary one.", file=sys.stderr)


def main(task=None, *arguments):
    if task not in TASKS:
        sys.exit(__doc__)
    if sys.version_info < (3, 14):
        sys.exit("This project needs Python 3.14 or later.")
    try:
        programs = environment(ROOT / ".venv", ["-e", "." if task == "demo" else ".[dev]"])
        for program, *options in TASKS[task]:
            subprocess.run([programs / program, *options, *arguments], cwd=ROOT, check=True)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
