"""Checks an install against its clone: the files that it holds, and the packages that it needs."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib import metadata

NAME = "semantic-entropy-guard"
PACKAGE = "semantic_entropy_guard"
# By PyTorch's exporter and by snowballstemmer, which don't declare them.
NEEDED_BY_OTHERS = {"onnxscript", "pystemmer"}


def check_files(clone):
    tracked = subprocess.check_output(["git", "ls-files"], cwd=clone / "src", text=True).split()
    files = metadata.files(NAME)
    installed = {str(f) for f in files if not re.match(r"\.\./|.*\.dist-info/", str(f))}
    assert installed == set(tracked), f"Missing or stray: {installed ^ set(tracked)}"


def check_dependencies(clone):
    """Needs every extra, to learn which package gives which module."""
    project = tomllib.loads((clone / "pyproject.toml").read_text())["project"]
    extras = [one for extra in project["optional-dependencies"].values() for one in extra]
    declared = set(map(package_name, project["dependencies"] + extras)) - {NAME}
    givers = metadata.packages_distributions()
    used = set()
    for module in imported(clone / "src") - {PACKAGE, *sys.stdlib_module_names}:
        packages = set(map(package_name, givers.get(module, ()))) & declared
        assert packages, f"{module} is imported, but no package that gives it is declared."
        used |= packages
    assert declared - used == NEEDED_BY_OTHERS, f"Declared, but not imported: {declared - used}"


def package_name(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def imported(folder):
    modules = []
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.append(node.module)
    return {module.partition(".")[0] for module in modules}
