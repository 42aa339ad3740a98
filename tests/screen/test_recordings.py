"""Recordings on the screen. Made-up ones also stand in for large machines."""

import re
import struct
import subprocess

import pytest

from support import perf_data
from support.perf_data import ROUND, SECOND, Event, strings
from support.terminal import BACK_TAB, DOWN, END, ENTER, HOME, RIGHT

EVENT = Event()
NAMING = [EVENT.comm("app"), EVENT.map("/first", 0x1000), EVENT.map("/second", 0x2000)]


def phases():
    """Six seconds in one file, then two in another."""
    times = range(SECOND, 9 * SECOND, SECOND // 100)
    return [EVENT.sample(time, 0x1000 if time < 7 * SECOND else 0x2000) for time in times]


@pytest.fixture
def large_machine(ptop, tmp_path):
    """256 CPUs in two sockets. CPU 129 has the most samples, and the only ones in one file."""
    sockets, cores = strings("0-127", "128-255"), strings(*map(str, range(256)))
    places = b"".join(struct.pack("II", cpu % 128, cpu // 128) for cpu in range(256))
    features = {
        perf_data.CPU_COUNT: struct.pack("II", 256, 256),
        perf_data.TOPOLOGY: sockets + cores + places,
    }
    samples = [EVENT.sample(SECOND + cpu, cpu=cpu) for cpu in range(256)]
    samples += [EVENT.sample(SECOND + 300 + i, 0x2000, cpu=129) for i in range(255)]
    (tmp_path / "data").write_bytes(perf_data.file_form([EVENT], NAMING + samples, features))
    screen = ptop("-i", tmp_path / "data", quick=False)
    screen.wait_for("RECORDING")
    return screen


def test_a_recording_opens_whole_and_rewinds(ptop, tmp_path):
    (tmp_path / "data").write_bytes(perf_data.file_form([EVENT], NAMING + phases()))
    screen = ptop("-i", tmp_path / "data", quick=False)
    screen.wait_for("all 8 s .*RECORDING")
    screen.wait_exact_share("DSOs", "first", 75)
    screen.press("[")
    screen.wait_for("REWIND")
    screen.click(screen.lines[2].index(" s ") + 8, 2)
    screen.wait_exact_share("DSOs", "first", 100)
    screen.press("e")
    screen.wait_for("This is a recording")
    screen.press("f")
    screen.wait_exact_share("DSOs", "first", 75)


def test_a_pipe_shows_as_it_arrives_and_keys_still_work(ptop):
    screen = ptop("-i", "-", quick=False, stdin=subprocess.PIPE)
    with screen.process.stdin as pipe:
        pipe.write(perf_data.pipe_form([EVENT], NAMING + phases() + [ROUND] * 2))
        pipe.flush()
        screen.wait_for("READING(.*\n)+.*first")
        screen.press("p")
        screen.wait_for("─ Processes(.*\n)+.*app")
    screen.wait_for("RECORDING")


def test_a_socket_narrows_the_symbols(large_machine):
    large_machine.wait_for("Counters by socket")
    large_machine.press(BACK_TAB, ENTER)
    large_machine.wait_breadcrumb("all", "S0")
    assert large_machine.share("DSOs", "first") == 100


def test_rows_that_do_not_fit_are_a_heat_map_that_can_be_selected(large_machine):
    screen = large_machine
    screen.resize(80, 30)
    screen.press(*"mmmmm", BACK_TAB)
    screen.wait_for("Counters by CPU")
    screen.wait_until(
        lambda: len(re.findall("[▁-▇]", "".join(screen.pane("Counters")))) == 256, "a map"
    )
    assert re.search(r"^ CPU128 +▁▇▁", screen.text, re.M)
    screen.press(END)
    screen.wait_for("^ CPU255  CPU 255")
    screen.press(HOME, DOWN, DOWN, RIGHT)
    screen.wait_for(r"^ CPU129 +50%")
    screen.press(ENTER)
    screen.wait_breadcrumb("all", "CPU129")
    assert screen.share("DSOs", "second") == 99.6


def test_it_says_what_a_recording_lacks(ptop, tmp_path):
    event = Event(fields=perf_data.IP | perf_data.TID | perf_data.TIME | perf_data.PERIOD)
    records = [event.comm("app"), event.map("/first"), event.sample(SECOND)]
    features = {
        perf_data.CPU_COUNT: struct.pack("II", 1, 1),
        perf_data.TOPOLOGY: strings("0") + strings("0") + struct.pack("II", 0, 0),
    }
    (tmp_path / "data").write_bytes(perf_data.file_form([event], records, features))
    screen = ptop("-i", tmp_path / "data", quick=False)
    screen.wait_for("RECORDING(.*\n)+─ Counters .*--sample-cpu(.*\n)+.*no build id")
    screen.press("c")
    screen.wait_for(r"no call stacks(.*\n)+.* 100\.0% self$")


def test_a_hybrid_host_opens_on_all_its_cores_with_its_guests(ptop, tmp_path):
    small, big = (
        Event(f"cpu_{core}/cycles/P", pmu, pmu << 32, type=perf_data.HARDWARE)
        for core, pmu in [("atom", 10), ("core", 4)]
    )
    records = [small.comm("vcpu"), small.map("/qemu"), small.sample(1, period=1)]
    records.append(big.sample(2, period=3, mode=perf_data.GUEST_KERNEL))
    (tmp_path / "data").write_bytes(perf_data.file_form([small, big], records))
    screen = ptop("-i", tmp_path / "data", quick=False)
    screen.wait_for("cycles:P .*RECORDING")
    screen.wait_exact_share("DSOs", "qemu", 25)
    screen.wait_for(r"75\.0% .*\[guest kernel\] +\[guest kernel\]")
