"""Downloads a build that CI made."""

import threading
from pathlib import Path

import httpx

from benchmarks.addresses import is_loopback
from benchmarks.home import stall_seconds
from benchmarks.processes.process_group import MachineFault
from benchmarks.processes.process_tree import Interrupted, Stalled


def download(url: str, file: Path, stop: threading.Event) -> None:
    """Save what a signed address has. No error repeats the address, since it is a credential."""
    options = {"timeout": stall_seconds(), "trust_env": not is_loopback(url)}
    try:
        with httpx.Client(**options) as http, http.stream("GET", url) as answer:  # type: ignore[arg-type]
            if not answer.is_success:
                raise MachineFault(f"the artifact's store answered {answer.status_code}")
            with file.open("wb") as output:
                for chunk in answer.iter_bytes():
                    if stop.is_set():
                        raise Interrupted
                    output.write(chunk)
    except httpx.TimeoutException:
        raise Stalled("the download of an artifact made no progress") from None
    except httpx.HTTPError as error:
        raise MachineFault(f"the download of an artifact failed ({type(error).__name__})") from None
