"""The share of cut stacks in real software. A row whose programs are not installed is left out."""

import contextlib
import glob
import json
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from bench.measure import figure, heading, running
from support.conditions import wait_for
from support.paths import PTOP, WORKLOADS

SECONDS = 4
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
REGEX = "#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex(s)); }\n"
FLASK = """
import asyncio, flask, sqlite3, time
app = flask.Flask("shop")
class Slow:
    def __init__(self, depth): self.total = sum(map(self.price, [depth]))
    def price(self, depth): return Slow(depth - 1).total if depth else time.sleep(0.002) or 1
@app.get("/")
def index():
    return flask.render_template_string("{{ slow(40).total }}", slow=Slow)
"""


def program(name):
    found = shutil.which(name) or max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), default=None)
    if not found:
        raise FileNotFoundError(name)
    return found


def build(*command, **options):
    subprocess.run([program(command[0]), *command[1:]], check=True, **QUIET, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(port, server, client, **options):
    """Gives ptop's arguments: the server is the target, for as long as the client runs."""
    with running(program(server[0]), *server[1:], **QUIET, **options) as process:
        wait_for(lambda: is_listening(port), "the server to listen")
        yield "-p", process.pid, "--", program(client[0]), *client[1:]


def serving_http(port, *server, **options):
    client = "wrk", "-t1", "-c16", f"-d{SECONDS}", f"http://127.0.0.1:{port}/"
    return serving(port, server, client, **options)


def command(name, *arguments):
    return contextlib.nullcontext(("--", program(name), *arguments))


def compiling(compiler):
    def run(folder):
        (folder / "regex.cc").write_text(REGEX)
        return command(compiler, "-O2", "-c", folder / "regex.cc", "-o", folder / "regex.o")

    return run


def openssl(cipher):
    return lambda _: command("openssl", "speed", "-seconds", 2, "-bytes", 16384, "-evp", cipher)


def large_buffer(kind):
    def run(folder):
        build("gcc", "-O2", "-D_GNU_SOURCE", "-o", folder / "deep", WORKLOADS / "deep.c")
        return command(folder / "deep", 200, "burn", kind)

    return run


def go_callback(folder):
    build("go", "build", "-o", folder / "switches", WORKLOADS / "switches.go")
    return command(folder / "switches", 2, "callback")


def musl(folder):
    build("musl-gcc", "-O2", "-D_GNU_SOURCE", "-o", folder / "calls", WORKLOADS / "libc_calls.c")
    return command(folder / "calls", 0.5, "sort", "format", "signal", "thread")


def python_trampolines(_):
    """It deletes its own perf map, a moment after the last sample."""
    work = "for _ in range(300): ast.unparse(ast.parse(inspect.getsource(textwrap)))"
    end = "time.sleep(0.3); os.unlink(f'/tmp/perf-{os.getpid()}.map')"
    script = f"import ast, inspect, os, textwrap, time\n{work}\n{end}"
    return command("python3.12", "-X", "perf", "-c", script)


def redis(folder):
    port = free_port()
    server = "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""
    client = "redis-benchmark", "-p", port, "-q", "-n", 40000, "-P", 8, "-r", 10000
    return serving(port, server, client, cwd=folder)


@contextlib.contextmanager
def postgres(folder):
    port, owner = free_port(), {"user": "nobody", "cwd": folder}
    address = "-h", "127.0.0.1", "-p", str(port), "-U", "nobody", "postgres"
    shutil.chown(folder, "nobody")
    build("initdb", "-N", "-D", folder / "data", **owner)
    server = "postgres", "-D", folder / "data", "-F", "-k", folder, *address[:4]
    client = "pgbench", "-c", 8, "-T", SECONDS, *address
    with serving(port, server, client, **owner) as arguments:
        ready = [program("pg_isready"), *address[:4]]
        wait_for(lambda: subprocess.run(ready, **QUIET).returncode == 0, "PostgreSQL to start")
        build("pgbench", "-i", *address)
        yield arguments


def nginx(folder):
    port = free_port()
    folder.chmod(0o755)
    (folder / "index.html").write_text("ptop " * 2000)
    server = f"server {{ listen 127.0.0.1:{port}; root {folder}; }}"
    settings = (
        f"daemon off; worker_processes 2; pid pid; events {{}} http {{ access_log log; {server} }}"
    )
    (folder / "conf").write_text(settings)
    return serving_http(port, "nginx", "-p", folder, "-c", "conf", "-e", "stderr")


def tokio(folder):
    """Debian's librust-tokio-dev has the crates."""
    port, crates = free_port(), "/usr/share/cargo/registry"
    if not glob.glob(f"{crates}/tokio-1*"):
        raise FileNotFoundError("librust-tokio-dev")
    source = shutil.copytree(WORKLOADS / "echo_service", folder / "source")
    local = 'source.crates-io.replace-with="debian"', f'source.debian.directory="{crates}"'
    build("cargo", "build", "--release", *(f"--config={line}" for line in local), cwd=source)
    return serving_http(port, source / "target/release/echo_service", port)


def gunicorn(folder):
    port = free_port()
    (folder / "shop.py").write_text(FLASK)
    server = "gunicorn", "-b", f"127.0.0.1:{port}", "-w", 2, "--threads", 8, "shop:app"
    return serving_http(port, *server, cwd=folder)


ROWS = {
    "clang++ on <regex>": compiling("clang++"),
    "g++ on <regex>": compiling("g++"),
    "an untouched buffer of 64 KB": large_buffer("untouched"),
    "a buffer of 900 KB": large_buffer("large"),
    "4,000 frames": large_buffer("deep"),
    "openssl speed, AES-GCM": openssl("aes-256-gcm"),
    "openssl speed, SHA-512": openssl("sha512"),
    "Go that calls C that calls Go": go_callback,
    "a program on musl": musl,
    "Python 3.12 with -X perf": python_trampolines,
    "redis under redis-benchmark": redis,
    "PostgreSQL under pgbench": postgres,
    "nginx under wrk": nginx,
    "a service on tokio under wrk": tokio,
    "gunicorn under wrk": gunicorn,
}


def measure_cut(*arguments):
    with tempfile.NamedTemporaryFile("r") as output:
        ptop = PTOP, "--json", "--summary", "-E", 1, "-o", output.name, *arguments
        subprocess.run(list(map(str, ptop)), check=True, **QUIET)
        report = json.loads(Path(output.name).read_text())
    return report["cut_percent"], report["samples"]


def cut_stacks():
    heading("Stacks that are cut")
    for label, start in ROWS.items():
        try:
            with tempfile.TemporaryDirectory() as folder, start(Path(folder)) as arguments:
                cut, samples = measure_cut("-g", *arguments)
                others = f"{measure_cut('-g', '--no-bpf', *arguments)[0]:.2f}% with --no-bpf"
                if arguments[0] == "-p":
                    others += f"; {measure_cut('--off-cpu', *arguments)[0]:.2f}% of waits"
                figure(label, round(cut, 2), "%", cut <= 2, f"2% ({samples} samples; {others})")
        except FileNotFoundError as missing:
            print(f"  {label:34}needs {missing}")
