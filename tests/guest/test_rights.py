"""What each capability unlocks, and limits that only a guest may change."""

import json

import pytest

from guest.machine import quote
from support.batch import share
from support.noise import measured


def setting(guest, name, value):
    """Sets a sysctl, and puts it back when the generator ends."""
    before = guest.run(f"sysctl -n {name}").stdout.strip()
    guest.run(f"sysctl {name}={value}")
    yield
    guest.run(f"sysctl {name}={before}")


@pytest.fixture
def paranoid_2(x86):
    yield from setting(x86, "kernel.perf_event_paranoid", 2)


@pytest.fixture
def low_rate(x86):
    yield from setting(x86, "kernel.perf_event_max_sample_rate", 100)


@pytest.fixture
def load(x86):
    pids = [
        x86.start(x86.workload("split.c")),
        x86.start("dd", "if=/dev/zero", "of=/dev/null", "bs=1M"),
    ]
    yield
    x86.run(quote("kill", *pids))


def with_capabilities(guest, *names):
    capabilities = ",".join(f"+{name}" for name in names)
    rights = [f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", *rights]
    command = quote(*user, *guest.profiler, "--json", "-n", 1, "-d", 0.5, "-s", "comm,dso,sym")
    return json.loads(guest.run(command).stdout)


def kernel_symbols(report):
    return {row["symbol"] for row in report["rows"] if row["dso"] == "[kernel]"}


def test_perfmon_samples_everyone_but_names_little(x86, paranoid_2, load):
    report = with_capabilities(x86, "perfmon")
    assert measured(share(report, comm="split", dso="[unknown]"), may_be_zero=True) > 0
    assert measured(share(report, dso="[kernel]"), may_be_zero=True) > 0
    assert kernel_symbols(report) == {"[kernel]"}
    assert any("CAP_SYS_PTRACE" in notice for notice in report["notices"])


def test_three_more_capabilities_name_everything(x86, paranoid_2, load):
    report = with_capabilities(x86, "perfmon", "syslog", "sys_ptrace", "dac_read_search")
    assert measured(share(report, comm="split"), may_be_zero=True) > 0
    assert share(report, symbol="hot_a") > 0
    assert measured(share(report, dso="[kernel]"), may_be_zero=True) > 0
    assert "[kernel]" not in kernel_symbols(report)


def test_a_lowered_maximum_rate_is_followed_and_named(x86, low_rate):
    report = x86.summary("--", x86.workload("split.c"), 0.3)
    assert report["rows"][0]["weight"] == report["rows"][0]["samples"] * 10**7
    assert any("perf_event_max_sample_rate" in notice for notice in report["notices"])


def test_throttling_is_shown(x86, low_rate):
    report = x86.summary("-c", 200000, "--", x86.workload("split.c"), 0.3)
    assert measured(report["throttled"], may_be_zero=True) > 0
    assert any("paused sampling" in notice for notice in report["notices"])
