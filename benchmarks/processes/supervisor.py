"""Runs one command, and kills all it started when it ends or when its owner goes away.

Usage: supervisor.py LIFELINE_FD PASSED_FDS COMMAND...
The owner holds the other end of the lifeline. The supervisor and then the command each write a
byte to it, by which the kernel tells the owner their process ids, even out of a sandbox. The exit
status follows. A paused process cannot notice that its owner died; the supervisor, which is
never paused, does. It runs without site-packages, so that it starts in milliseconds.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
CANNOT_START = 127


def own_children() -> list[int]:
    children = []
    for entry in os.scandir("/proc"):
        if entry.name.isdigit():
            with contextlib.suppress(OSError), open(f"{entry.path}/stat", "rb") as stat:  # noqa: PTH123
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(entry.name))
    return children


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def kill_descendants() -> None:
    """Kill every descendant. As subreaper, this process inherits those that left the group."""
    while children := own_children():
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


def main() -> None:
    lifeline, command = int(sys.argv[1]), sys.argv[3:]
    passed = [int(number) for number in sys.argv[2].split(",") if number]
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # or the command could take it over

    def announce() -> None:
        os.write(lifeline, b".")

    announce()
    try:
        child = subprocess.Popen(command, pass_fds=passed, process_group=0, preexec_fn=announce)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        os.write(lifeline, b"%d\n" % CANNOT_START)
        return
    for descriptor in passed:
        os.close(descriptor)

    def watch_owner() -> None:
        with contextlib.suppress(OSError):
            os.read(lifeline, 1)
        kill_group(child.pid)

    signal.signal(signal.SIGTERM, lambda *_: kill_group(child.pid))
    threading.Thread(target=watch_owner, daemon=True).start()
    while (ended := os.wait())[0] != child.pid:
        pass
    kill_group(child.pid)
    kill_descendants()
    with contextlib.suppress(OSError):
        os.write(lifeline, b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
    os._exit(0)


if __name__ == "__main__":
    main()
