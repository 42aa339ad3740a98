"""Runs the libFuzzer targets that `make fuzz` has built, under caps on time and memory."""

import os
import subprocess

import pytest

from support.paths import BUILD, ROOT


@pytest.mark.parametrize("name", os.environ.get("FUZZERS", "").split())
def test_no_input_breaks_the_parser(name):
    corpus = BUILD / "fuzz" / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    command = [
        BUILD / "fuzz" / "tests" / "fuzz" / f"{name}_fuzz",
        f"-max_total_time={os.environ['FUZZ_SECONDS']}",
        f"-artifact_prefix={corpus}-",
        "-timeout=10",
        "-rss_limit_mb=2048",
        "-malloc_limit_mb=512",
        corpus,
        ROOT / "tests" / "fuzz" / "seeds" / name,
    ]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]
