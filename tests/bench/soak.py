"""The screen and the recorder, side by side, under a long churn of ever new code."""

import contextlib
import itertools
import os
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from bench.footprint import bpf_maps, children, children_resident
from bench.measure import figure, heading, megabytes, running
from bench.top import read_until
from support.batch import summary
from support.cgroups import Cgroup
from support.paths import PTOP
from support.terminal import Terminal
from support.workloads import workload

MINUTES = float(os.environ.get("BENCH_MINUTES", 30))
PARTS = 10

# Each makes a new function every second for as long as it is told, and runs it for a while.
PYTHON = """
import sys, time
for n in range(int(sys.argv[2])):
    name = f"py_{sys.argv[1]}_{n}"
    exec(f"def {name}():\\n end = time.time() + 0.03\\n while time.time() < end: pass\\n{name}()")
    time.sleep(1 if n else 0)
"""
NODE = """
let n = 0;
(function next() {
  const name = `js_${process.argv[2]}_${n}`;
  eval(`(function ${name}() { for (const end = Date.now() + 30; Date.now() < end;); })()`);
  if (++n < process.argv[3]) setTimeout(next, 1000);
})();
"""
JAVA = """
public class Job_00000000 {
    public static void java_00000000() {
        for (long end = System.nanoTime() + 30_000_000; System.nanoTime() < end;);
    }
    public static void main(String[] arguments) throws Exception {
        byte[] own = Job_00000000.class.getResourceAsStream(arguments[0]).readAllBytes();
        for (int n = 0; n < Integer.parseInt(arguments[2]); n++) {
            String id = Integer.toString(10_000_000 + n + Integer.parseInt(arguments[1]));
            String code = new String(own, "ISO-8859-1").replace("0".repeat(8), id);
            new Loader().define(code.getBytes("ISO-8859-1")).getMethod("java_" + id).invoke(null);
            Thread.sleep(n > 0 ? 1000 : 0);
        }
    }
    public static class Loader extends ClassLoader {
        Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); }
    }
}
"""


class Churn(threading.Thread):
    """Brief processes of each kind, from new files in new cgroups, and a lasting one of each."""

    def __init__(self, folder, cgroup):
        super().__init__()
        self.folder, self.cgroup, self.done = folder, cgroup, threading.Event()
        self.program = workload("split.c")
        (folder / "Job_00000000.java").write_text(JAVA)
        subprocess.run(["javac", folder / "Job_00000000.java"], check=True)

    def commands(self, name, number, functions):
        """For each runtime. Their scripts are new files."""
        (python := self.folder / f"{name}.py").write_text(PYTHON)
        (node := self.folder / f"{name}.js").write_text(NODE)
        java = "-Xmx64m", "-cp", self.folder, "Job_00000000", "Job_00000000.class"
        return [
            ["/usr/bin/python3", python, number, functions],
            ["node", node, number, functions],
            ["java", *java, number * 10000, functions],
        ]

    def run(self):
        with contextlib.ExitStack() as stack:
            for command in self.commands("lasting", 0, 9999):
                stack.enter_context(running("nice", *self.cgroup.launcher, *command))
            for number in itertools.count(1):
                native = [shutil.copy(self.program, self.folder / f"job{number}"), 0.02]
                brief = [native, *self.commands(f"job{number}", number, 1)]
                with Cgroup("job-", parent=self.cgroup.name) as cgroup:
                    for command in brief[: 4 if number % 8 == 0 else 2]:
                        subprocess.run(list(map(str, ["nice", *cgroup.launcher, *command])))
                for path in self.folder.glob("job*"):
                    path.unlink()
                if self.done.wait(0.5):
                    return


def reading(pid, cgroup):
    maps = bpf_maps(pid)
    return {
        "resident MB": megabytes(pid, "VmRSS") + children_resident(pid, cgroup)[0],
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": len(os.listdir(f"/proc/{pid}/task")),
        "children": len(children(pid, cgroup)),
        "BPF maps": len(maps),
        "BPF MB": sum(maps.values()),
    }


def show(title, readings):
    """Each column is a median, since children and their files come and go."""
    width = len(readings) // PARTS
    parts = [readings[start : start + width] for start in range(0, width * PARTS, width)]
    minutes = "".join(f"{MINUTES * (part + 1) / PARTS:7.3g}" for part in range(PARTS))
    print(f"\n  {title + ', by minute':24}{minutes}")
    for key in readings[0]:
        row = [statistics.median(one[key] for one in part) for part in parts]
        level = max(row[-2:]) <= 1.05 * max(row[:-3]) + 1
        verdict = "met" if level else "MISSED"
        print(f"  {key:24}{''.join(f'{value:7.3g}' for value in row)}  {verdict}: levels off")


def soak():
    heading(f"{MINUTES:g} minutes of new native, Python, Java and node code and processes")
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        target, *own = (stack.enter_context(Cgroup()) for _ in range(3))
        churn = Churn(scratch, target)
        churn.start()
        stack.callback(churn.join)
        stack.callback(churn.done.set)
        screen = Terminal([*own[0].launcher, PTOP, "-G", target.folder], 120, 40)
        record = *own[1].launcher, PTOP, "record", scratch / "night", "-G", target.folder
        stack.enter_context(screen)
        recorder = stack.enter_context(running(*record, stderr=subprocess.DEVNULL))
        pids, readings, start = (screen.process.pid, recorder.pid), [], time.monotonic()
        for second in range(1, int(MINUTES * 60) + 1):
            read_until(screen, start + second)
            screen.output = bytearray()
            readings.append(list(map(reading, pids, own)))
        for title, series in zip(("the screen", "the recorder"), zip(*readings)):
            show(title, series)
        print()
        rows = summary("-i", scratch / "night", "--window", 180, "-s", "symbol")["rows"]
        for prefix in "hot_", "py_", "js_", "java_":
            count = sum(prefix in row["symbol"] for row in rows)
            figure(f"{prefix}* named in the last 3 min", count, "", count > 0, "some")
