"""The README's commands in a bare root of each Debian release, on this machine's kernel."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from guest import debian
from support.conditions import need_perf_events, need_program, need_root
from support.paths import ROOT

# By code name, what the build must say that it leaves out.
LEFT_OUT = {
    "bullseye": "BPF (needs libbpf 1.1), Zydis 4 (Capstone stands in), "
    "C++20 names (needs libc++abi.a of LLVM 18)",
    "bookworm": "",
    "trixie": "",
}
# The mounts are private, and end with the command. A chroot would not survive the tests' nsenter.
ENTER = """
    mount --bind "$0" "$0"; cd "$0"
    for folder in proc sys dev; do mount --rbind /$folder $folder; done
    mkdir -p host; pivot_root . host; umount --lazy /host
    exec env -i -C /ptop HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"
"""


@pytest.fixture(scope="module", params=LEFT_OUT)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def run(release):
    """Runs a command in a clone of the last commit, in a root that has only the base and make."""
    need_root()
    need_perf_events()

    def bootstrap(folder):
        command = need_program("debootstrap"), "--variant=minbase", "--include=make"
        subprocess.run([*command, release, folder, debian.mirror()], check=True)

    def run_inside(*command):
        command = "unshare", "--mount", "sh", "-ec", ENTER, root, *command
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
        result = subprocess.run(command, stdin=subprocess.DEVNULL, **pipes)
        assert result.returncode == 0, result.stdout[-20000:]
        return result.stdout

    with tempfile.TemporaryDirectory(prefix="ptop-release-") as folder:
        root = Path(folder) / "root"
        subprocess.run(["cp", "-a", debian.cached(f"root-{release}", bootstrap), root], check=True)
        subprocess.run(["git", "clone", "-q", ROOT.as_uri(), root / "ptop"], check=True)
        yield run_inside


def test_make_run(release, run):
    arguments = "ARGS=--summary -g -F 2000 -- dd if=/dev/zero of=/dev/null bs=1 count=300000"
    output = run("make", "-s", "run", "WERROR=1", arguments)
    assert "Installing" in output and "libc" in output.partition("cpu-clock:")[2]
    expected = f"ptop is built without {LEFT_OUT[release]}; see docs/installing.md."
    said = [line for line in output.splitlines() if line.startswith("ptop is built")]
    assert said == ([expected] if LEFT_OUT[release] else [])

    # It must not ask for root again over packages that the release does not have.
    assert run("make", "-s", "run", "ARGS=--version").startswith("ptop 0.")


def test_make_test(run):
    summary = run("make", "-s", "test", "WERROR=1").splitlines()[-1]
    print(summary)
    assert " passed" in summary
