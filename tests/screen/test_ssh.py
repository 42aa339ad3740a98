"""Through a real sshd, on loopback and with keys of its own."""

import getpass
import subprocess
from pathlib import Path

import pytest

from screen.driver import Panes, free_port
from support.conditions import need_perf_events, need_program, need_root, wait_for
from support.paths import PTOP
from support.terminal import ENTER, TAB
from support.workloads import workload


@pytest.fixture
def ssh(tmp_path, spawn):
    """The command that logs in."""
    need_root()
    need_perf_events()
    port, log = free_port(), tmp_path / "log"
    for name in "host", "user":
        subprocess.run(
            ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nAuthenticationMethods publickey\nUsePAM yes\n"
    )
    Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    spawn(need_program("sshd"), "-D", "-f", tmp_path / "config", "-E", log)
    wait_for(lambda: log.exists() and "listening" in log.read_text(), "sshd")
    options = f"UserKnownHostsFile={tmp_path}/known", "IdentitiesOnly=yes", "IdentityAgent=none"
    command = ["ssh", "-tF", "none", "-p", port, "-i", tmp_path / "user"]
    return [*command, *(f"-o{option}" for option in options), f"{getpass.getuser()}@127.0.0.1"]


@pytest.mark.slow
def test_start_regroup_drill_and_quit(ssh, spawn):
    target = spawn(workload("split.c"))
    with Panes(
        [*ssh, f"LC_ALL=C.UTF-8 {PTOP} --no-signals -d 0.2 -F 1999 --per-socket -p {target.pid}"]
    ) as screen:
        screen.wait_for("Counters by socket(.*\n)+.*hot_b")
        screen.press(*"mmmm")
        screen.wait_for("Counters by core")
        screen.press(TAB, ENTER)
        screen.wait_breadcrumb("all", "split")
        screen.assert_share("Symbols", "hot_a", 70)
        screen.press("q")
        assert screen.wait_exit() == 0


@pytest.mark.slow
def test_it_ends_when_the_client_dies(ssh, spawn):
    target = spawn("sleep", 1000)
    with Panes([*ssh, f"trap '' HUP; echo pid $$.; exec {PTOP} -p {target.pid}"]) as screen:
        screen.wait_for("LIVE")
        pid = int(screen.output.partition(b"pid ")[2].partition(b".")[0])
        screen.process.kill()
        wait_for(lambda: not Path(f"/proc/{pid}/exe").exists(), "ptop to end")
