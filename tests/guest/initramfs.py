"""The guest's root file system: busybox, init, and the modules that reach the host."""

import lzma
import re
import shutil
import subprocess
from pathlib import Path

BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p"]
ACCOUNTS = {
    "passwd": "root:x:0:0::/tmp:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n",
    "group": "root:x:0:\nuser:x:1000:\n",
}


def read_modules(kernel, names):
    """The contents of these modules by name, each after those it needs, less any built in."""
    paths = {path.name.split(".")[0].replace("-", "_"): path for path in kernel.rglob("*.ko*")}
    modules = {}

    def add(name):
        if name in paths and name not in modules:
            with (lzma.open if paths[name].suffix == ".xz" else open)(paths[name], "rb") as file:
                contents = file.read()
            for needed in re.search(rb"depends=([\w,-]*)\0", contents)[1].decode().split(","):
                add(needed.replace("-", "_"))
            modules[name] = contents

    for name in names:
        add(name)
    return modules


def write_initramfs(output, kernel, busybox, links, shares):
    """links maps names in the root to their targets; shares is the text of /etc/shares."""
    root = output.with_suffix(".root")
    for folder in "bb", "dev", "etc", "modules", "proc", "sys", "tmp":
        (root / folder).mkdir(parents=True)
    shutil.copy(busybox, root / "bb" / "busybox")
    shutil.copy(Path(__file__).with_name("init"), root)
    for name, target in links.items():
        (root / name).symlink_to(target)
    for name, text in {**ACCOUNTS, "shares": shares}.items():
        (root / "etc" / name).write_text(text)
    for order, contents in enumerate(read_modules(kernel, BOOT_MODULES).values()):
        (root / "modules" / f"{order:02}.ko").write_bytes(contents)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    command = ["cpio", "--create", "--format=newc", "--owner=0:0", "--quiet", "-O", output]
    subprocess.run(command, cwd=root, input=names, text=True, check=True)
