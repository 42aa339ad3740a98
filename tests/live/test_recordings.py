"""ptop -i, on recordings that are made up to hold one case each."""

import gzip
import json
import struct
import subprocess

import pytest

from support import perf_data
from support.batch import reports, run, share, summary
from support.paths import PTOP
from support.perf_data import KERNEL, ROUND, SECOND, Event, file_form, pipe_form, record, strings

CLOCK = Event()
START = [CLOCK.comm("app"), CLOCK.map("/nowhere/app")]
HUNDRED = [*START, *(CLOCK.sample(SECOND + i * SECOND // 50) for i in range(100)), ROUND]


@pytest.fixture
def saved(tmp_path):
    def save(contents, name="perf.data"):
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    return save


def samples_by(report, key):
    return {row[key]: row["samples"] for row in report["rows"]}


def says(report, words):
    return words in json.dumps(report["notices"])


def test_a_report_never_replaces_its_recording(saved):
    path = saved(file_form([CLOCK], HUNDRED))
    assert "overwrite" in run("-i", path, "-o", f"{path.parent}/./{path.name}", status=2).stderr
    assert path.read_bytes() == file_form([CLOCK], HUNDRED)


@pytest.mark.parametrize(
    "asked, flag", [("-C0", "--sample-cpu"), ("-scgroup", "--all-cgroups"), ("-sdcacheline", "-d")]
)
def test_what_was_not_recorded_is_named(saved, asked, flag):
    event = Event(fields=perf_data.USUAL & ~perf_data.CPU)
    report = summary("-i", saved(file_form([event], [event.sample(SECOND)])), asked)
    assert says(report, f"perf record {flag}`")


@pytest.mark.parametrize("form", [file_form, pipe_form])
def test_shares_follow_the_periods(saved, form):
    records = [
        *START,
        CLOCK.comm("db", pid=8),
        CLOCK.sample(1, period=3),
        CLOCK.sample(2, pid=8, period=1),
    ]
    report = summary("-i", saved(form([CLOCK], records)), "-s", "comm,dso")
    assert share(report, comm="app", dso="app") == 75
    assert share(report, comm="db", dso="[unknown]") == 25


def test_a_pipe_that_comes_in_small_pieces(spawn):
    ptop = spawn(
        PTOP, "--json", "-i", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )
    contents = pipe_form([CLOCK], HUNDRED)
    for at in range(0, len(contents), 7):
        ptop.stdin.write(contents[at : at + 7])
    assert json.loads(ptop.communicate(timeout=60)[0])["samples"] == 100


@pytest.mark.parametrize("newer", [False, True])
def test_records_that_span_compressed_ones(saved, newer):
    parts = perf_data.compressed(b"".join(HUNDRED), 1001, newer)
    report = summary("-i", saved(file_form([CLOCK], [part + ROUND for part in parts])))
    assert samples_by(report, "dso") == {"app": 100}


def test_records_of_no_use_are_skipped(saved):
    trace = record(71, struct.pack("Q32x", 200000)) + bytes(200000)
    formats = record(66, struct.pack("I", 16)) + bytes(16)
    unknown = [record(kind, bytes(40)) for kind in (14, 63, 200, 9999)]
    report = summary("-i", saved(pipe_form([CLOCK], [formats, *unknown, trace, *HUNDRED])))
    assert report["samples"] == 100
    assert says(report, "perf inject --itrace")


@pytest.mark.parametrize("mark", [ROUND, b""])
def test_a_mapping_that_is_written_after_its_samples(saved, mark):
    early = [CLOCK.sample(SECOND + i) for i in range(20000)]
    late = [CLOCK.comm("app", time=5, exec=True), CLOCK.map("/nowhere/app", time=6)]
    report = summary("-i", saved(file_form([CLOCK], [*early, mark, *late, mark])), "-s", "comm,dso")
    assert share(report, comm="app", dso="app") == 100


def test_a_folder_with_a_file_for_each_thread(saved, tmp_path):
    saved(file_form([CLOCK], [CLOCK.comm("app")], {perf_data.FOLDER: struct.pack("Q", 1)}), "data")
    saved(b"".join(CLOCK.sample(SECOND + i) for i in range(9000)), "data.0")
    saved(CLOCK.map("/nowhere/app", time=5), "data.1")
    assert samples_by(summary("-i", tmp_path), "dso") == {"app": 9000}
    assert "name its folder" in run("-i", tmp_path / "data", status=1).stderr


def test_each_event_is_reported_under_its_own_name(saved):
    events = [CLOCK, Event("dummy", 2, config=9), Event("faults:u", 3, config=2), Event(id=4)]
    records = [*START, *(events[i].sample(1 + i) for i in (0, 2, 2, 3, 3, 3))]
    found = reports("-i", saved(file_form(events, records)))
    assert {r["event"]: r["samples"] for r in found} == {
        "cpu-clock": 1,
        "faults:u": 2,
        "cpu-clock#3": 3,
    }


def test_of_hundreds_of_events_those_with_samples_are_reported(saved):
    events = [Event(f"call:{i}", i, config=2) for i in range(1, 700)]
    found = reports("-i", saved(file_form(events, [events[650].sample(1), events[3].sample(2)])))
    assert [(r["event"], r["samples"]) for r in found] == [("call:4", 1), ("call:651", 1)]


def test_a_group_read_weighs_each_member_by_its_growth(saved):
    layout = {"fields": perf_data.USUAL | perf_data.READ, "read_format": 4 | 8}
    leader, member = Event(**layout), Event("faults", 2, config=2, **layout)
    reads = [(7, 100, 9), (8, 400, 9), (8, 500, 10)]
    records = [leader.sample(a, pid=pid, read=(2, a, 1, b, 2)) for pid, a, b in reads]
    clock, faults = reports("-i", saved(file_form([leader, member], records)), "-s", "pid")
    assert (clock["samples"], share(clock, pid=7)) == (3, 20)
    assert (faults["samples"], share(faults, pid=7)) == (2, 90)


def test_losses_count_once_though_perf_totals_them_again(saved):
    losses = [CLOCK.lost(5, SECOND), CLOCK.lost_samples(2, SECOND), CLOCK.lost_samples(6)]
    assert summary("-i", saved(file_form([CLOCK], [*HUNDRED, *losses])))["lost"] == 8


def test_another_machines_kernel_and_programs_get_no_names_from_this_one(saved):
    text, module = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
    records = [
        CLOCK.map("[kernel.kallsyms]_text", text, 1 << 25, text, pid=-1, mode=KERNEL),
        CLOCK.map("/lib/modules/1/dm-crypt.ko.xz", module, pid=-1, mode=KERNEL),
        CLOCK.map(str(PTOP), size=1 << 20),
        CLOCK.sample(1, text + 0x123456, mode=KERNEL),
        CLOCK.sample(2, module, mode=KERNEL),
        CLOCK.sample(3, 0x20000),
    ]
    ids = perf_data.build_id("[kernel.kallsyms]", b"k" * 20, KERNEL)
    ids += perf_data.build_id(str(PTOP), b"p" * 16)
    rows = summary("-i", saved(file_form([CLOCK], records, {perf_data.BUILD_IDS: ids})))["rows"]
    found = {row["dso"]: row.get("build_id") for row in rows}
    assert found == {"[kernel]": "6b" * 20, "[dm_crypt]": None, PTOP.name: "70" * 16}
    assert all(row["symbol"].startswith(("0x", "[")) for row in rows)


def test_a_build_id_that_comes_after_its_mapping(saved):
    records = [*START, ROUND, perf_data.build_id("/nowhere/app", b"a" * 20), CLOCK.sample(1)]
    (row,) = summary("-i", saved(pipe_form([CLOCK], records)))["rows"]
    assert row["build_id"] == "61" * 20


def test_the_topology_and_the_time_are_the_recordings_own(saved):
    ids = b"".join(struct.pack("II", cpu % 32, cpu // 32) for cpu in range(64))
    features = {
        perf_data.CPU_COUNT: struct.pack("II", 64, 64),
        perf_data.TOPOLOGY: strings("0-31", "32-63") + strings(*map(str, range(64))) + ids,
        perf_data.CLOCKS: struct.pack("IIQQ", 1, 1, 1700000000 * SECOND, SECOND),
    }
    records = [CLOCK.sample(SECOND + cpu, cpu=cpu) for cpu in (0, 40, 63)]
    report = summary("-i", saved(file_form([CLOCK], records, features)), "-s", "socket")
    assert [row["samples"] for row in report["rows"]] == [2, 1]
    assert report["time"] == pytest.approx(1700000000, abs=2)


def test_samples_without_time_stamps_keep_the_files_order(saved):
    event = Event(fields=perf_data.IP | perf_data.TID)
    records = [event.map("/a"), event.sample(0), event.map("/b"), event.sample(0), event.sample(0)]
    report = summary("-i", saved(file_form([event], records)))
    assert samples_by(report, "dso") == {"a": 1, "b": 2}
    assert report["rows"][0]["cpu_percent"] is None


def test_years_between_two_samples_cost_nothing(saved):
    records = [CLOCK.sample(time) for time in (1, 2**62, 2**64 - 1)]
    assert summary("-i", saved(file_form([CLOCK], records)))["samples"] == 3


@pytest.mark.parametrize("form", [file_form, pipe_form])
def test_a_cut_file_gives_what_it_holds(saved, form):
    whole = form([CLOCK], HUNDRED)
    report = summary("-i", saved(whole[: whole.index(HUNDRED[42]) + 11]))
    assert (report["event"].split(":")[0], report["samples"]) == ("cpu-clock", 40)
    assert says(report, "cut short")


def test_a_file_that_lacks_only_its_last_byte_says_so(saved):
    report = summary("-i", saved(file_form([CLOCK], HUNDRED)[:-1]))
    assert report["samples"] == 100
    assert says(report, "every sample")


def test_a_file_whose_perf_was_killed(saved):
    whole = file_form([CLOCK], HUNDRED)
    report = summary("-i", saved(whole[:48] + bytes(8) + whole[56 : whole.index(ROUND)]))
    assert report["samples"] == 100
    assert says(report, "killed")


@pytest.mark.parametrize(
    "damage, cause",
    [
        (bytes(8), "shorter than its own header"),
        (struct.pack("IHH", 9, 0, 60000), "past the end"),
        (record(81, b"not zstd at all!"), "zstd"),
        (record(9, bytes(8)), "do not fit"),
    ],
)
def test_damage_fails_and_names_its_cause(saved, damage, cause):
    result = run("--json", "-i", saved(file_form([CLOCK], [*HUNDRED, damage])), status=1)
    assert cause in result.stdout + result.stderr


REFUSED = {
    "empty": b"",
    "not a perf.data file": b"some text\n",
    "gzip": gzip.compress(file_form([CLOCK], HUNDRED)),
    "byte order": b"2ELIFREP" + bytes(200),
    "inside its header": file_form([CLOCK], HUNDRED)[:50],
    "before its first record": file_form([CLOCK], HUNDRED)[:150],
    "perf stat report": file_form([CLOCK], [ROUND], {perf_data.STAT: b""}),
    "describes no event": pipe_form([], HUNDRED),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_recording_is_refused_in_one_line(saved, cause):
    (line,) = run("-i", saved(REFUSED[cause]), status=1).stderr.splitlines()
    assert cause in line.split("perf.data: ", 1)[1]


def test_a_missing_file_and_a_plain_folder(tmp_path):
    assert "No such file" in run("-i", tmp_path / "none", status=1).stderr
    assert "is a folder" in run("-i", tmp_path, status=1).stderr
