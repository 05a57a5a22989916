"""The host's programs: installs the Debian packages that are missing, and runs commands."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE

from handset.host import paths, progress, store
from handset.host.errors import HandsetError

Word = str | Path
SEARCH_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
FAILURE_LINES = 25
JOBS = len(os.sched_getaffinity(0))

_present: set[str] = set()


def require(*packages: str) -> None:
    """Installs those of these packages that the host lacks, as root or through sudo."""
    if not _missing(packages):
        return
    with store.locked(paths.cache_dir() / "install.lock"):
        if missing := _missing(packages):
            _install(missing)


def run(
    argv: Sequence[Word],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    inherit_environment: bool = False,
    accept: Sequence[int] = (0,),
) -> str:
    """Runs a command and returns its output. A failure carries the command's last lines."""
    words = [str(word) for word in argv]
    progress.detail(f"+ {shlex.join(words)}")
    base = {**os.environ, "LC_ALL": "C"} if inherit_environment else environment()
    try:
        process = subprocess.Popen(
            words, cwd=cwd, env={**base, **(env or {})}, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )
    except FileNotFoundError as error:
        raise HandsetError(f"cannot run {words[0]}: {error.strerror}") from None
    with process:
        try:
            output, errors = (data.decode(errors="replace") for data in process.communicate(stdin))
        finally:
            # Not SIGKILL: Make must pass it on, or its jobs would outlive our lock on their tree.
            process.terminate()
    if process.returncode not in accept:
        lines = (output + errors).splitlines()[-FAILURE_LINES:]
        raise HandsetError("\n  ".join([f"this failed: {shlex.join(words)[:300]}", *lines]))
    return output


def environment() -> dict[str, str]:
    """What builds see of the user's environment: nothing that could change their results."""
    return {
        # Compilers are found through ccache, where it is installed.
        "PATH": f"/usr/lib/ccache:{SEARCH_PATH}",
        "CCACHE_DIR": str(paths.cache_dir() / "ccache"),
        "LC_ALL": "C",
        "TZ": "UTC",
    }


def _missing(packages: Sequence[str]) -> list[str]:
    unknown = [name for name in packages if name not in _present]
    if not unknown:
        return []
    query = ["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n", *unknown]
    listing = subprocess.run(query, capture_output=True, text=True, env=environment()).stdout
    states = (line.split() for line in listing.splitlines())
    _present.update(name for state, name in states if state == "installed")
    return [name for name in unknown if name not in _present]


def _install(packages: Sequence[str]) -> None:
    names = " ".join(packages)
    hint = f"as root, run: apt-get install {names}"
    progress.note(f"handset: installing host packages: {names}")
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    # Asked apart, so that no animation draws over the password prompt.
    with progress.paused():
        if sudo and not (shutil.which("sudo") and subprocess.call(["sudo", "true"]) == 0):
            raise HandsetError("installing them needs root or sudo", hint)
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-y"]
    apt += ["-o", "DPkg::Lock::Timeout=600"]
    with progress.step("installing host packages"):
        # A broken third-party source fails the update, yet Debian's own lists are then fresh.
        subprocess.run([*apt, "update"], stdin=subprocess.DEVNULL, capture_output=True)
        try:
            run([*apt, "install", "--no-install-recommends", *packages], inherit_environment=True)
        except HandsetError as error:
            raise HandsetError(error.message, hint) from None
