"""The pictures in screenshots/: the real program, watching real software that it starts here."""

import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from guest.machine import X86Guest, quote
from screen.driver import Panes, free_port
from screen.picture import save_picture
from support.cgroups import Cgroup
from support.conditions import wait_for
from support.limits import with_quota
from support.paths import PTOP, ROOT
from support.terminal import DOWN, ENTER, Screen, Stream

SETTLING_SECONDS = 11  # fills the trends
STORE = "-r", 100000, "set", "key:__rand_int__", "value"
RANK = "-r", 100000, "zadd", "scores", "__rand_int__", "player:__rand_int__"
JAVA_SERVICE = "src/main/java/com/acme/Index.java"
# With the connections that load each.
SERVICES = {
    "gunicorn --workers 2 --bind 127.0.0.1:{port} shop:app": 4,
    "java com.acme.Index {port}": 2,
    "node pages.js {port}": 1,
}
ENOUGH = "/usr/share/doc/zlib1g-dev/examples/enough.c"


def save(screen, name):
    contended = any("waits for a CPU" in line for line in screen.display)
    assert not contended, "the machine is too busy: a finding would name its other processes"
    save_picture(screen, ROOT / "screenshots" / f"{name}.png")


def watch(*processes, cgroup=None, options=(), columns=110, lines=32, own_cgroups=True):
    pids = ",".join(str(process.pid) for process in processes)
    target = ("-G", cgroup.name) if cgroup else ("-p", pids)
    # In namespaces of its own, so that the picture does not name the machine.
    spaces = "--uts", *["--cgroup"] * own_cgroups
    renamed = "unshare", *spaces, "sh", "-c", 'hostname demo && exec "$@"', "sh"
    return Panes([*renamed, PTOP, *target, *options], columns, lines)


def server_command(program, port):
    return program, "--bind", "127.0.0.1", "--port", port, "--save", ""


def load_command(port, *request, pipeline=16):
    return "redis-benchmark", "-p", port, "-q", "-n", 10**9, "-P", pipeline, *request


@pytest.fixture
def redis_program():
    """Debian's is a link to redis-check-rdb, and that name would puzzle a reader."""
    with tempfile.TemporaryDirectory(prefix="demo") as folder:
        yield shutil.copy(shutil.which("redis-server"), folder)


@pytest.fixture
def redis(spawn, tmp_path, redis_program):
    """The server, whose `load` starts a benchmark against it."""
    port = free_port()
    server = spawn(*server_command(redis_program, port), stdout=subprocess.DEVNULL, cwd=tmp_path)
    ping = ["redis-cli", "-p", str(port), "ping"]
    wait_for(lambda: b"PONG" in subprocess.run(ping, capture_output=True).stdout, "redis")
    server.load = lambda *request, **options: spawn(
        *load_command(port, *request, **options), stdout=subprocess.DEVNULL
    )
    return server


@pytest.mark.parametrize("name, columns, lines", [("main", 100, 30), ("wide", 200, 60)])
def shoot_panes(redis, name, columns, lines):
    loads = redis.load(*STORE), redis.load(*RANK)
    loads[1].send_signal(signal.SIGSTOP)
    with watch(redis, *loads, options=["-F", 1999], columns=columns, lines=lines) as screen:
        screen.watch(SETTLING_SECONDS / 2)
        loads[1].send_signal(signal.SIGCONT)
        screen.watch(SETTLING_SECONDS / 2)
        save(screen.screen, name)


def shoot_findings(redis):
    redis.load(*STORE)
    with with_quota(0.2, "redis-") as cgroup:
        (cgroup.folder / "cgroup.procs").write_text(str(redis.pid))
        with watch(redis, columns=134, lines=26, own_cgroups=False) as screen:
            screen.watch(SETTLING_SECONDS)
            screen.wait_for("is throttled")
            save(screen.screen, "slowdown")
            screen.resize(80, 16)
            screen.press("x")
            screen.watch(0.5)
            save(screen.screen, "findings")


def shoot_flame(redis):
    redis.load(*STORE)
    with watch(redis, options=["-F", 999], columns=140, lines=42) as screen:
        screen.wait_for("LIVE")
        screen.press("F")
        screen.watch(SETTLING_SECONDS)
        screen.press("/", *"dict", ENTER, *[DOWN] * 10)
        screen.watch(0.5)
        save(screen.screen, "flame")


def shoot_waiting(redis):
    with watch(redis, redis.load(*STORE, pipeline=1), options=["--off-cpu"], columns=120) as screen:
        screen.wait_for("LIVE")
        screen.press(*"pppp")
        screen.watch(SETTLING_SECONDS)
        save(screen.screen, "waiting")


def shoot_baseline(redis):
    before = redis.load(*STORE)
    with watch(redis, options=["-F", 1999]) as screen:
        screen.watch(SETTLING_SECONDS / 2)
        screen.press("b")
        screen.wait_for("change")
        before.kill()
        redis.load(*RANK)
        screen.watch(SETTLING_SECONDS * 0.6)
        save(screen.screen, "baseline")


def shoot_annotation(spawn, tmp_path):
    """Debian's programs come without source, but zlib's examples come with it."""
    subprocess.run(["gcc", "-O2", "-g", "-o", tmp_path / "enough", ENOUGH], check=True)
    program = spawn(tmp_path / "enough", 400, 9, 15, stdout=subprocess.DEVNULL)
    with watch(program, options=["-F", 1999], lines=36) as screen:
        screen.wait_for(r"\d% .* (examine|been_here)")
        screen.watch(2)
        screen.press(ENTER)
        screen.wait_for("source")
        screen.watch(0.5)
        save(screen.screen, "annotation")


@pytest.fixture
def services(spawn):
    """Flask under gunicorn, a Java service and a node service under load, and their cgroup."""

    def answers(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with Cgroup("demo-") as cgroup, tempfile.TemporaryDirectory(prefix="demo") as folder:
        shutil.copytree(Path(__file__).parent / "services", folder, dirs_exist_ok=True)
        subprocess.run(["javac", "-d", ".", JAVA_SERVICE], cwd=folder, check=True)
        for command, connections in SERVICES.items():
            port = free_port()
            spawn(*cgroup.launcher, *command.format(port=port).split(), cwd=folder)
            wait_for(lambda: answers(port), command)
            load = "wrk", "-t1", "-c", connections, "-d", 600, f"http://127.0.0.1:{port}/"
            spawn(*load, stdout=subprocess.DEVNULL)
        yield cgroup


def shoot_runtimes(services):
    # Three servers and their load do contend for two CPUs, and that is not what this shows.
    options = "-F", 999, "--no-signals"
    with watch(cgroup=services, options=options, columns=100, lines=34) as screen:
        screen.watch(2 * SETTLING_SECONDS)
        save(screen.screen, "runtimes")
        screen.press("g", "/", *"Cart.total", ENTER, ENTER)
        screen.wait_for("callees", timeout=SETTLING_SECONDS)
        screen.resize(100, 22)
        screen.watch(2)
        save(screen.screen, "source")


def shoot_sockets():
    columns, lines, port = 110, 34, 6379
    with X86Guest("6.12", sockets=2, cores=2, threads=2, nodes=2) as guest:
        tmux = "LC_ALL=C.UTF-8 tmux -u -L shot"
        guest.run("/bb/hostname guest; /bb/ip link set lo up")
        guest.run("cp /usr/bin/redis-server /tmp")
        guest.start("taskset", "-c", 1, *server_command("/tmp/redis-server", port))
        guest.run(f"until redis-cli -p {port} ping; do sleep 1; done")
        guest.start("taskset", "-c", 6, *load_command(port, *STORE))
        ptop = quote("env", "TERM=xterm-256color", guest.ptop, "--per-core")
        guest.run(f"{tmux} new -d -x {columns} -y {lines} {quote(ptop)}")
        guest.run(f"sleep {2 * SETTLING_SECONDS}; {tmux} send-keys BTab Down; sleep 3")
        captured = guest.run(f"{tmux} capture-pane -epN").stdout
    screen = Screen(columns, lines)
    Stream(screen).feed(captured.rstrip("\n").replace("\n", "\r\n").encode())
    save(screen, "sockets")


def shoot_recorder(tmp_path):
    """Six minutes of a whole guest, in which a quota holds redis back for one."""
    port, cgroup = 6379, "/sys/fs/cgroup/redis.service"
    with X86Guest("6.12", cores=4) as guest:
        guest.run(f"cp /usr/bin/redis-server {guest.ptop} /tmp")
        guest.run(f"echo +cpu >/sys/fs/cgroup/cgroup.subtree_control; mkdir {cgroup}")
        server = guest.start(*server_command("/tmp/redis-server", port))
        guest.run(f"echo {server} >{cgroup}/cgroup.procs")
        guest.run(f"until redis-cli -p {port} ping; do sleep 1; done")
        recorder = guest.start("/tmp/ptop", "record", "/tmp/recorded")
        request = quote("redis-benchmark", "-p", port, "-c", 2, "-n", 400, "-P", 20, *STORE)
        guest.start("sh", "-c", f"while :; do {request}; sleep 0.5; done")
        guest.run("sleep 200", timeout=400)
        guest.run(f"echo 10000 100000 >{cgroup}/cpu.max")
        load = guest.start(*load_command(port, *RANK, pipeline=200))
        guest.run("sleep 60", timeout=200)
        guest.run(f"kill {load}; echo max >{cgroup}/cpu.max; sleep 100", timeout=300)
        guest.run(f"kill {recorder}; while kill -0 {recorder}; do sleep 1; done")
        guest.run("cp -r /tmp/recorded /share")
        shutil.copytree(guest.share / "recorded", tmp_path / "recorded")
    with Panes([PTOP, "-i", "recorded"], 100, 30, cwd=tmp_path) as screen:
        screen.wait_for("RECORDING")
        screen.press("n")
        screen.wait_for("is throttled")
        screen.press(*"]]]w")
        screen.wait_for("30 s .*REWIND")
        save(screen.screen, "recorder")
