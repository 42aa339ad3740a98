"""What ptop finds out by opening events, on a kernel with a PMU."""

import json

from guest.machine import quote


def test_the_list_and_the_default_metrics_follow_the_pmu(arm64):
    asked = "cycles instructions inst_retired ipc ghz cache-misses cache_miss_rate package_watts"
    text = arm64.run(quote(arm64.ptop, "list", "--json", "--available", *asked.split())).stdout
    assert [json.loads(line)["name"] for line in text.splitlines()] == asked.split()[:5]

    (row,) = arm64.summary("--global", "--", "true")["counters"]
    assert {"ipc", "frontend_stalls"} <= row["metrics"].keys()
    assert "cache_miss_rate" not in row["metrics"]
    assert row["estimated"] == []
