"""The two kinds of sandbox, as command lines: bubblewrap, and the operator's wrapper."""

import functools
import os
import subprocess
import sysconfig
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

_SYSTEM = [Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "sys")]
_SYSTEM_WITH_PROGRAMS = [*_SYSTEM, Path("/usr/bin")]
# Of /etc, only what programs need in order to start, to resolve names and to check certificates.
_ETC = (
    "alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group", "hosts",
    "nsswitch.conf", "localtime", "os-release", "protocols", "services", "fonts", "mime.types",
)  # fmt: skip
_ETC_FOR_NETWORK = (
    "resolv.conf", "gai.conf", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs",
    "pki/tls/cert.pem", "pki/ca-trust", "ca-certificates", "crypto-policies",
)  # fmt: skip


@dataclass(frozen=True)
class DeviceTrial:
    """A script that fails if the GPUs cannot be used.

    It is given their number, and `collectives` if several ranks will talk to each other.
    """

    label: str
    script: Path
    visibility_variable: str


@dataclass(frozen=True)
class DeviceAccess:
    """What a sandbox must know to let its processes use one GPU."""

    uuid: str
    nodes: tuple[str, ...] = ()
    trial: DeviceTrial | None = None
    files: tuple[str, ...] = ()  # to show read-only, where they exist


@dataclass(frozen=True)
class SandboxView:
    """All that a sandbox shows. Paths are the same inside and outside, but for `tmp`."""

    readable: Sequence[Path]
    writable: Sequence[Path]
    hidden: Sequence[Path]  # folders to cover, where a readable one holds them
    tmp: Path
    network: bool
    gpus: Sequence[DeviceAccess]
    memory_bytes: int


class Sandbox(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def proxied_ports(self) -> Sequence[int] | None:
        """The machine's ports that a build may use beside its proxy. None if it needs no proxy."""

    def wrap(self, command: Sequence[str], view: SandboxView) -> tuple[list[str], dict[str, str]]:
        """The command line that runs `command` in a new sandbox, and its environment."""


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    proxied_ports: Sequence[int] | None = ()
    kind = "bubblewrap"

    def wrap(self, command: Sequence[str], view: SandboxView) -> tuple[list[str], dict[str, str]]:
        line = [self.program, "--unshare-all", "--as-pid-1", "--die-with-parent"]
        line += ["--cap-drop", "ALL"]
        line += ["--share-net"] if view.network and self.proxied_ports is None else []
        line += ["--proc", "/proc", "--dev", "/dev", "--bind", str(view.tmp), "/tmp"]
        line += ["--size", str(view.memory_bytes)] if _sizes_tmpfs(self.program) else []
        line += ["--tmpfs", "/dev/shm"]
        for node in dict.fromkeys(node for gpu in view.gpus for node in gpu.nodes):
            line += ["--dev-bind-try", node, node]
        etc = [Path("/etc", name) for name in _ETC + (_ETC_FOR_NETWORK if view.network else ())]
        mounts = _mounts(view, [*_SYSTEM, *etc, *Path("/etc").glob("python3*")])
        for access, path in mounts:
            if access == "hide":
                line += ["--tmpfs", str(path)]
            else:
                line += ["--bind" if access == "write" else "--ro-bind", str(path), str(path)]
        # These live in memory, where no limit would see them grow.
        for path in (
            *(path for access, path in mounts if access == "hide"),
            Path("/dev"),
            Path("/"),
        ):
            line += ["--remount-ro", str(path)]
        return [*line, "--", *command], _loader_path()


@dataclass(frozen=True)
class Wrapper:
    """A Wrapper is the operator's own sandbox command. docs/workers.md states its contract."""

    command: Sequence[str]
    kind = "wrapper"
    proxied_ports = None

    def wrap(self, command: Sequence[str], view: SandboxView) -> tuple[list[str], dict[str, str]]:
        # The system's folders are the wrapper's own, and may lack an interpreter that lives there.
        library = Path(sysconfig.get_path("stdlib"))
        readable = [path for path in (*view.readable, library) if path not in _SYSTEM_WITH_PROGRAMS]
        mounts = _mounts(replace(view, readable=readable), [])
        variables = {
            "SANDBOX_MOUNTS": "\n".join(f"{access} {path}" for access, path in mounts),
            "SANDBOX_TMP": str(view.tmp),
            "SANDBOX_NETWORK": "yes" if view.network else "no",
            "SANDBOX_GPUS": ",".join(gpu.uuid for gpu in view.gpus),
            "SANDBOX_MEMORY_BYTES": str(view.memory_bytes),
        }
        own = ("PATH", "HOME", "XDG_RUNTIME_DIR", "DOCKER_HOST")
        env = {name: os.environ[name] for name in own if name in os.environ}
        return [*self.command, *command], env | _loader_path() | variables


def _loader_path() -> dict[str, str]:
    """LD_LIBRARY_PATH if it is set, since the worker's interpreter may not start without it."""
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}


def _mounts(view: SandboxView, system: Iterable[Path]) -> list[tuple[str, Path]]:
    """The (access, path) mounts, parents first, so that a build shows inside a hidden home."""
    readable = {path for path in (*system, *view.readable) if path.exists()}
    covers = {
        outer / secret.relative_to(outer.resolve())
        for outer in readable
        for secret in map(Path.resolve, view.hidden)
        if secret.is_dir() and secret.is_relative_to(outer.resolve())
    }
    wanted = (
        dict.fromkeys(readable, "read")
        | dict.fromkeys(covers, "hide")
        | dict.fromkeys(view.writable, "write")
    )
    mounts: dict[Path, str] = {}
    for path, access in sorted(wanted.items()):
        around = next((mounts[parent] for parent in path.parents if parent in mounts), "hide")
        if access != around:
            mounts[path] = access
    return [(access, path) for path, access in mounts.items()]


@functools.cache
def _sizes_tmpfs(program: str) -> bool:
    """Whether this bubblewrap has `--size` for a tmpfs, which came in version 0.7."""
    return b"--size" in subprocess.run([program, "--help"], capture_output=True).stdout
