# /// script
# requires-python = ">=3.11"
# dependencies = ["flask==3.1.2", "zstandard==0.25.0"]
# ///
"""Record the named emitters, or all of them: uv run record.py [NAME...]."""

import gzip
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from werkzeug.serving import make_server

import recorder
import server

SUITE = Path(__file__).resolve().parent.parent
ISOLATED = "--isolated"

# Turns off the reports that frameworks send to their makers, and their downloads.
OFFLINE = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "HAYSTACK_TELEMETRY_ENABLED": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
}


def programs() -> dict[str, Path]:
    return {path.stem: path for path in sorted([*SUITE.glob("python/*-*.py"), *SUITE.glob("java/*-*")])}


def install(program: Path) -> tuple[list[str], list[str]]:
    """Install what a program needs. Return the command that runs it, and the folders that it may name."""
    if program.is_dir():
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", program, "-DskipTests", "package"], check=True)
        java = Path(shutil.which("java") or "java").resolve()
        return [str(java), "-jar", str(program / "target/support-runner.jar")], [str(java.parents[1])]
    subprocess.run(["uv", "sync", "--quiet", "--script", program], check=True)
    python = Path(subprocess.check_output(["uv", "python", "find", "--script", program], text=True).strip())
    return [str(python), str(program)], [str(python.parents[1]), str(python.resolve().parents[1])]


def record(name: str, command: list[str], folders: list[str]) -> None:
    """Run a program against both servers, with a clean environment, and save what they saw."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    socket.sethostname("localhost")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    for port, app in (server.PORT, server.app), (recorder.PORT, recorder.app):
        threading.Thread(target=make_server("127.0.0.1", port, app, threaded=True).serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as home:
        environment = OFFLINE | {"HOME": home, "PATH": os.defpath, "LANG": "C.UTF-8"}
        subprocess.run(command, cwd=home, env=environment, stdin=subprocess.DEVNULL, timeout=300, check=True)
    if not recorder.requests:
        sys.exit(f"{name} sent no traces")

    # Stack traces name the folders, and a resource's host.id is the machine id.
    machine_ids = [path.read_text().strip() for path in Path("/etc").glob("machine-id")]
    private = [*folders, home, str(SUITE.parent), *machine_ids]
    wire = b"".join(request.without(private).on_the_wire() for request in recorder.requests)
    folder = SUITE / "testdata" / name
    folder.mkdir(exist_ok=True)
    (folder / "requests.http.gz").write_bytes(gzip.compress(wire, mtime=0))
    (folder / "truth.json").write_text(json.dumps(server.truth, indent=2) + "\n")


def main(names: list[str]) -> None:
    known = programs()
    unknown = set(names) - set(known)
    if unknown:
        sys.exit(f"no such emitter: {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    failed = []
    for name in names or known:
        print(f"== {name}", flush=True)
        job = json.dumps([name, *install(known[name])])
        # With a network of its own, an emitter reaches nothing but the two servers, and their ports are free.
        isolate = ["unshare", "--map-root-user", "--net", "--uts"]
        if subprocess.run([*isolate, sys.executable, __file__, ISOLATED, job], check=False).returncode != 0:
            failed.append(name)
    if failed:
        sys.exit(f"not recorded: {', '.join(failed)}")


if __name__ == "__main__":
    if sys.argv[1:2] == [ISOLATED]:
        record(*json.loads(sys.argv[2]))
    else:
        main(sys.argv[1:])
