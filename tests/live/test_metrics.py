"""Metrics: the user's own on real counts, and vendors' on a made-up machine."""

import json

import pytest

from support.batch import run, summary
from support.paths import shared_data

CORE_FORMAT = {
    "event": "config:0-7,32-35",
    "umask": "config:8-15",
    "edge": "config:18",
    "inv": "config:23",
    "cmask": "config:24-31",
    "offcore_rsp": "config1:0-63",
    "ldlat": "config1:0-15",
    "frontend": "config1:0-23",
}
TOPDOWN = "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound"
UNCORE = {"cpumask": "0"}
# Each PMU has files that say where it opens, and the names of its events.
MACHINES = {
    "alderlake": {
        "cpu_core": ({"cpus": "0-3"}, ["slots", *(f"topdown-{name}" for name in TOPDOWN.split())]),
        "cpu_atom": ({"cpus": "4-7"}, []),
        "msr": ({}, ["tsc", "aperf", "smi"]),
        "power": (UNCORE, ["energy-pkg"]),
        "cstate_core": (UNCORE, [f"c{n}-residency" for n in range(11)]),
        "cstate_pkg": (UNCORE, [f"c{n}-residency" for n in range(11)]),
        **{
            f"uncore_{box}": (UNCORE, [])
            for box in "imc_0 imc_1 imc_free_running_0 imc_free_running_1 arb_0 clock".split()
        },
    },
    "amdzen3": {"cpu": ({}, []), "amd_l3": (UNCORE, []), "amd_df": (UNCORE, [])},
}


def write_sysfs(root, pmus):
    for number, (pmu, (files, events)) in enumerate(pmus.items()):
        files = {"type": 4 + 4 * number, **files}
        files |= {f"format/{name}": bits for name, bits in CORE_FORMAT.items()}
        files |= {f"events/{name}": f"event={code}" for code, name in enumerate(events)}
        for name, text in files.items():
            path = root / "sys/bus/event_source/devices" / pmu / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")


def listed(*arguments):
    return [json.loads(line) for line in run("list", "--json", *arguments).stdout.splitlines()]


def measure(*arguments):
    (row,) = summary("--global", *arguments, "--", "true")["counters"]
    return row["events"], row["metrics"]


@pytest.mark.parametrize("model", MACHINES)
def test_every_vendor_event_and_metric_resolves(model, tmp_path):
    folder = shared_data("pmu-events") / model
    files = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    entries = [entry for file in files if isinstance(file, list) for entry in file]
    expressions = sorted(entry["MetricExpr"] for entry in entries if "MetricExpr" in entry)
    rows = [row for row in listed("--pmu-events", folder, "metric") if row["events"] is not None]
    assert sorted(row["expr"] for row in rows if row["expr"] in expressions) == expressions

    write_sysfs(tmp_path, MACHINES[model])
    names = {entry.get("EventName") or entry["MetricName"] for entry in entries}
    rows = listed("--sysroot", tmp_path, "--pmu-events", folder, *names)
    assert {row["name"] for row in rows} >= names
    assert [row["problem"] for row in rows if "problem" in row] == []


def test_metrics_are_worked_out_from_the_counts():
    metrics = ["square=twice * twice", r"twice=2 * page\-faults", "zero=dummy", "none=1 / dummy"]
    events, values = measure(*(word for metric in metrics for word in ("-M", metric)))
    assert values["twice"] == 2 * events["page-faults"] > 0
    assert values["square"] == values["twice"] ** 2
    assert values["zero"] == 0 and values["none"] is None


def test_a_vendors_metric_has_its_scale(tmp_path):
    metric = {"MetricName": "share", "MetricExpr": "faults:u / faults", "ScaleUnit": "100%"}
    (tmp_path / "mine.json").write_text(json.dumps([metric]))
    events, values = measure("--pmu-events", tmp_path / "mine.json", "-M", "share")
    assert values["share"] == pytest.approx(100 * events["faults:u"] / events["faults"])


def test_list_shows_what_a_metric_needs():
    (row,) = listed("-M", "x=cs if #num_cpus > 0 else cycles")
    assert (row["name"], row["events"], row["available"]) == ("x", ["cs"], True)


@pytest.mark.parametrize("command", [["list"], ["list", "cs"], ["--json", "-n", 1]])
def test_a_bad_expression_is_wrong_usage(command):
    result = run(*command, "-M", "x=cs >= 1", status=2)
    assert result.stderr.startswith("ptop: metric 'x': 'cs >= 1' at column 5: ")
    assert "itself" in run(*command, "-M", "a=b", "-M", "b=a", status=2).stderr


def test_a_vendors_bad_expression_costs_only_its_own_metric(tmp_path):
    metrics = [
        {"MetricName": "bad", "MetricExpr": "1 +"},
        {"MetricName": "good", "MetricExpr": "1"},
    ]
    (tmp_path / "mine.json").write_text(json.dumps(metrics))
    result = run("list", "--pmu-events", tmp_path, "metric", status=2)
    assert "metric 'bad': '1 +' at column 4" in result.stderr and "good" in result.stdout
    assert measure("--pmu-events", tmp_path, "-M", "good")[1]["good"] == 1
