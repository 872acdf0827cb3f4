"""Boots Debian's kernel for AArch64 under qemu-system-aarch64, and runs a script in it.

The guest has no disk and no network. Its files are an initramfs: Debian's arm64 packages, and files of this machine at
the paths that they have here. Whatever it has to hand back goes through a virtio port, PORT.
qemu-user would be quicker, but it has no ptrace or seccomp, and it passes the other calls to this machine's kernel.
"""
import contextlib
import fcntl
import lzma
import os
import socket
import stat
import subprocess
import threading
from pathlib import Path

from harness import BUILD

FOLDER = BUILD / "aarch64"  # scripts/build-aarch64 fills it.
PORT = "/dev/port-to-host"
COMPILERS = {"gcc": "aarch64-linux-gnu-gcc-12", "g++": "aarch64-linux-gnu-g++-12",
             "clang": "clang --target=aarch64-linux-gnu --gcc-toolchain=/usr"}
MODULES = ["virtio", "virtio_ring", "virtio_mmio", "virtio_console"]  # Newer kernels have some of them built in.
LEFT_OUT = ("usr/include", "usr/share/doc", "usr/share/locale", "usr/share/man", "usr/share/info", ".a")

START = f"""#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /busybox
/bin/busybox --install -s /busybox
export PATH=/usr/bin:/bin:/usr/sbin:/sbin:/busybox HOME=/tmp
mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t devtmpfs dev /dev
exec </dev/null >/dev/console 2>&1
[ -e /bin/sh ] || ln -s busybox /bin/sh
chmod 1777 /tmp
for module in /modules/*; do insmod $module; done
ip link set lo up
until ln -s $(ls /dev/vport* 2>/dev/null) {PORT} 2>/dev/null; do sleep 0.1; done
sh /script
poweroff -f
"""


def flags_for(root):
    """Lets the cross-compiler find the headers and libraries that were unpacked there."""
    libraries = [root / "usr/lib/aarch64-linux-gnu", root / "lib/aarch64-linux-gnu"]
    return [f"--sysroot={root}", *(flag for path in libraries for flag in (f"-L{path}", f"-Wl,-rpath-link={path}"))]


@contextlib.contextmanager
def locked(folder):
    """Keeps pytest's other workers out."""
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Initramfs:
    """A cpio archive in the kernel's format."""

    def __init__(self, file):
        self.file, self.names = file, {"."}

    def add(self, name, data=b"", mode=stat.S_IFREG | 0o755):
        name = str(name).lstrip("/")
        if name in self.names:
            return
        self.add(Path(name).parent, mode=stat.S_IFDIR | 0o755)
        self.names.add(name)
        encoded = os.fsencode(name) + b"\0"
        fields = [len(self.names), mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(encoded), 0]
        for part in b"070701" + b"".join(b"%08x" % field for field in fields) + encoded, data:
            self.file.write(part + bytes(-len(part) % 4))

    def add_path(self, path, name):
        if str(name).endswith(LEFT_OUT):
            return
        mode = path.lstat().st_mode
        self.add(name, os.fsencode(os.readlink(path)) if path.is_symlink() else
                 path.read_bytes() if path.is_file() else b"", mode)
        for child in path.iterdir() if stat.S_ISDIR(mode) else []:
            self.add_path(child, Path(name, child.name))


def write_initramfs(path, kernel, root, paths, script):
    with open(path, "wb") as file:
        archive = Initramfs(file)
        archive.add("init", START.encode())
        archive.add("script", script.encode())
        for order, name in enumerate(MODULES):
            for module in kernel.glob(f"**/drivers/*/{name}.ko*"):
                data = module.read_bytes()
                archive.add(f"modules/{order}.ko", lzma.decompress(data) if module.suffix == ".xz" else data)
        archive.add_path(root.resolve(), ".")
        for own in paths:
            archive.add_path(own, own)
        archive.add("TRAILER!!!", mode=0)


@contextlib.contextmanager
def booted(folder, root, paths, script, pages="4k", timeout=1800):
    """Yields this end of the port, as a binary file. It ends when the script has. The console goes to console.txt."""
    kernel = FOLDER / f"kernel-{pages}"
    initramfs = folder / "initramfs"
    write_initramfs(initramfs, kernel, root, paths, script)
    ours, theirs = socket.socketpair()
    # The processor has pointer authentication, with a signature that is cheap to emulate, and SVE.
    command = ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on", "-smp", "2", "-m", "3G",
               "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot", "-serial", f"file:{folder}/console.txt",
               "-chardev", f"socket,id=host,fd={theirs.fileno()}", "-device", "virtio-serial-device",
               "-device", "virtserialport,chardev=host", "-kernel", next(kernel.glob("boot/vmlinuz-*")),
               "-initrd", initramfs, "-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests mitigations=off "
               "init_on_alloc=0 rodata=on"]
    with ours, theirs, subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]) as qemu:
        theirs.close()
        watchdog = threading.Timer(timeout, qemu.kill)
        watchdog.start()
        try:
            with ours.makefile("rwb") as port:
                yield port
        except Exception as error:
            error.add_note((folder / "console.txt").read_text(errors="replace")[-5000:])
            raise
        finally:
            watchdog.cancel()
            qemu.kill()
            initramfs.unlink()
