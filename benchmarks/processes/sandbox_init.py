"""A sandbox's first process. It starts commands there for the worker, and ends with the worker.

Usage: sandbox_init.py SOCKET
Each request on the socket is a JSON object, with the open files that the command is to inherit.
Files cannot be inherited through a container engine, but they can be sent.
A request that is only a port number asks for a socket that listens there, in the sandbox.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import sys

PR_SET_DUMPABLE = 4
LONGEST_REQUEST = 4 * 1024 * 1024
MOST_FILES = 16


def start(message: bytes, files: list[int]) -> None:
    request = json.loads(message)
    numbers = request["numbers"]
    clear = [fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, max(numbers) + 1) for file in files]
    for file in files:
        os.close(file)
    os.chdir(request["cwd"])
    os.sched_setaffinity(0, request["cores"])
    moves = [(os.POSIX_SPAWN_DUP2, *move) for move in zip(clear, numbers, strict=True)]
    command = request["command"]
    os.posix_spawn(command[0], command, request["env"], file_actions=moves, setsid=True)
    for file in clear:
        os.close(file)


def end_if_a_supervisor_was_killed(*_: object) -> None:
    """End the sandbox if a supervisor was killed, as its command could no longer be paused."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if os.WIFSIGNALED(ended[1]):
                os._exit(1)


def main() -> None:
    folder, name = os.path.split(sys.argv[1])
    os.chdir(folder)  # a socket's address must be short
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect(name)
    # When memory runs out, the kernel then picks these processes and spares the worker.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
        score.write("1000")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGCHLD, end_if_a_supervisor_was_killed)
    while (received := socket.recv_fds(connection, LONGEST_REQUEST, MOST_FILES))[0]:
        if received[0].isdigit():
            with socket.create_server(("127.0.0.1", int(received[0]))) as listener:
                socket.send_fds(connection, [b"."], [listener.fileno()])
        else:
            start(*received[:2])
    os._exit(0)


if __name__ == "__main__":
    main()
