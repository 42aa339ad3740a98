"""What is installed, packed or linked statically works with the checkout gone."""

import json
import re
import shutil
import subprocess

import pytest

from support.batch import share
from support.conditions import need_perf_events, need_program, need_root
from support.noise import measured
from support.terminal import Terminal
from support.workloads import workload


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.stat().st_mode & 0o7777 for path in paths}


def assert_profiles(*ptop, split=None):
    need_perf_events()
    flags = "--json", "--summary", "-g", "-F", "2000"
    report = json.loads(output(*ptop, *flags, "--", split or workload("split.c"), "0.3"))
    assert measured(share(report, symbol="hot_a")) == pytest.approx(70, abs=10)
    assert measured(share(report, "children_percent", symbol="main")) > 90


def test_install_puts_five_files_and_uninstall_takes_them(products):
    assert files_in(products.prefix) == {
        "bin/ptop": 0o755,
        "share/man/man1/ptop.1": 0o644,
        "share/bash-completion/completions/ptop": 0o644,
        "share/zsh/site-functions/_ptop": 0o644,
        "lib/systemd/system/ptop-record.service": 0o644,
    }
    assert files_in(products.removed) == {}
    assert_profiles(products.prefix / "bin/ptop")


def test_the_unit_runs_the_installed_program(products):
    unit = (products.prefix / "lib/systemd/system/ptop-record.service").read_text()
    assert "\nExecStart=/opt/ptop/bin/ptop record /var/lib/ptop " in unit


def test_the_manual_names_the_version(products):
    version = output(products.prefix / "bin/ptop", "--version").splitlines()[0]
    assert f'"{version}"' in (products.prefix / "share/man/man1/ptop.1").read_text()


def test_lintian_accepts_the_package(products):
    output(need_program("lintian"), "--allow-root", "--fail-on", "error,warning,info", products.deb)


def test_the_package_works_and_depends_on_each_library(products, tmp_path):
    output("dpkg-deb", "--extract", products.deb, tmp_path)
    program = tmp_path / "usr/bin/ptop"
    depends = re.findall(r"(?:^|, )(\S+)", output("dpkg-deb", "--field", products.deb, "Depends"))
    shipped = output("dpkg-query", "--listfiles", *depends)
    libraries = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "--dynamic", program))
    assert libraries and all(f"/{library}\n" in shipped for library in libraries)
    assert_profiles(program)


@pytest.fixture
def bare(products, tmp_path):
    """The command that runs the static build in a root with no libraries, locales or terminals."""
    need_root()
    shutil.copy(products.static, tmp_path / "ptop")
    shutil.copy(workload("split.c", "-static"), tmp_path)
    script = """cd "$0" && mkdir -p proc sys && mount -R /proc proc && mount -R /sys sys &&
        exec chroot . /ptop "$@" """
    return ["unshare", "--mount", "sh", "-c", script, tmp_path]


def test_the_static_build_needs_nothing_installed(bare):
    assert_profiles(*bare, split="/split")


@pytest.mark.parametrize("term", ["xterm-256color", "tmux-256color", "screen", "linux", "vt100"])
def test_the_static_build_draws_and_disassembles(bare, term):
    need_perf_events()
    with Terminal([*bare, "--symbols", "hot_a", "--", "/split"], env={"TERM": term}) as terminal:
        terminal.wait_for(r"^ +[\d.]+% .* hot_a +split")
        assert "TERM" not in terminal.text
        terminal.press("a")
        terminal.wait_for(r"\b(imul|madd|mul)")


def test_the_static_build_knows_the_users_of_its_machine(bare, tmp_path):
    need_perf_events()
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/passwd").write_text("svc:x:54321:54321::/:/bin/false\n")
    quick = "-b", "-n", "1", "-d", "0.1"
    assert "svc" in output(*bare, "-u", "svc", *quick)
    assert subprocess.run([*bare, "-u", "stranger", *quick]).returncode == 2
