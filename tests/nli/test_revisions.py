"""The default models don't follow the hub's main branch."""

import os
import subprocess
import sys
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from semantic_entropy_guard.integrations.langchain.local_model import load_weights
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI

DEMO_MODEL = "google/flan-t5-base"
LOAD_ALL = f"""
from semantic_entropy_guard.integrations.langchain.local_model import load_weights
from semantic_entropy_guard.nli import embedder, network, text_format
from semantic_entropy_guard.nli.fast import cache

text_format.TextFormat.of_judge({DEFAULT_NLI!r})
network.load_network({DEFAULT_NLI!r})
cache.prepared("NLI model", {DEFAULT_NLI!r}, "int8")
embedder.load_sentence_model({DEFAULT_EMBEDDER!r}, "cpu")
load_weights({DEMO_MODEL!r})
"""


def test_the_default_models_load_after_their_main_branches_have_moved(default_judge, tmp_path):
    load_weights(DEMO_MODEL)
    for name in (DEFAULT_NLI, DEFAULT_EMBEDDER, DEMO_MODEL):
        repository = tmp_path / f"models--{name.replace('/', '--')}"
        (repository / "refs").mkdir(parents=True)
        (repository / "refs" / "main").write_text("0" * 40)
        (repository / "snapshots").symlink_to(Path(HF_HUB_CACHE, repository.name, "snapshots"))
    moved = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    run = subprocess.run(
        [sys.executable, "-c", LOAD_ALL], env=moved, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
