"""The guest's packages and sources, through an apt of our own that leaves the host's alone."""

import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from handset import paths, progress
from handset.board import BOARD
from handset.build import host, store
from handset.errors import HandsetError

RELEASE = "bookworm"
SOURCE_RELEASES = (RELEASE, "trixie")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PACKAGE_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]+")


@dataclass(frozen=True)
class Source:
    """The upstream tarball of a Debian source package."""

    package: str
    suite: str
    sha256: str


@dataclass(frozen=True)
class Dependency:
    name: str
    relation: str = ""
    version: str = ""
    # Of a backport. Its constraints alone may admit libraries of the release that do not fit.
    prefer_backport: bool = False


class UnknownPackage(HandsetError):
    pass


def package(wanted: str | Dependency) -> Path:
    """A binary package for the guest, unpacked."""
    dependency = Dependency(wanted) if isinstance(wanted, str) else wanted
    name, chosen = dependency.name, version(dependency)

    def make(out: Path) -> None:
        _apt("apt-get", "download", f"{name}={chosen}", cwd=out)
        (archive,) = out.glob("*.deb")
        host.run(["dpkg-deb", "-x", archive, out / "files"])
        host.run(["dpkg-deb", "-e", archive, out / "control"])
        archive.unlink()

    inputs = [chosen, BOARD.debian_architecture]
    try:
        return store.cached(f"deb-{name}", inputs, make, f"fetching {name}") / "files"
    except HandsetError:
        # Debian removes a version once it has a successor.
        _update_lists()
        _pin(dependency).unlink(missing_ok=True)
        if version(dependency) == chosen:
            raise
        return package(dependency)


def version(dependency: Dependency) -> str:
    """The version that this cache uses. It stays until the cache's apt folder is removed."""
    pin = _pin(dependency)
    if not pin.exists():
        chosen = _choose_version(dependency)
        pin.parent.mkdir(exist_ok=True)
        scratch = pin.with_name(f".{os.getpid()}")
        scratch.write_text(chosen)
        scratch.replace(pin)
    return pin.read_text()


def dependencies(unpacked: Path) -> list[Dependency]:
    """What a package's Depends and Pre-Depends name, alternatives included."""
    control = (unpacked.parent / "control/control").read_text()
    listed = ",".join(re.findall(r"^(?:Pre-)?Depends: (.*)", control, re.MULTILINE))
    pattern = rf"({PACKAGE_NAME.pattern})(?::\w+)?(?: \(([<=>]+) ([^)]+)\))?"
    backport = bool(re.search(r"^Version: .*~bpo", control, re.MULTILINE))
    found = re.findall(pattern, listed)
    return [Dependency(name, relation, bound, backport) for name, relation, bound in found]


def source(wanted: Source) -> Path:
    """A source tarball, checked against its hash and unpacked without its top folder."""

    def make(out: Path) -> None:
        name = f"{wanted.package}/{wanted.suite}"
        _apt("apt-get", "source", "--tar-only", "--download-only", name, cwd=out, retry=True)
        archives = list(out.iterdir())
        hashes = {hashlib.sha256(path.read_bytes()).hexdigest(): path for path in archives}
        if wanted.sha256 not in hashes:
            raise HandsetError(f"the source of {name} does not have the SHA-256 {wanted.sha256}")
        unpack(hashes[wanted.sha256], out)
        for archive in archives:
            archive.unlink()

    title = f"fetching the source of {wanted.package}"
    return store.cached(f"source-{wanted.package}", wanted.sha256, make, title)


def unpack(archive: Path, out: Path) -> None:
    """Unpacks a tarball into `out`, without the top folder if it has just one."""
    host.require("xz-utils")
    scratch = out / ".unpacked"
    scratch.mkdir()
    host.run(["tar", "--no-same-owner", "-xf", archive, "-C", scratch], env={"XZ_OPT": "-T0"})
    entries = list(scratch.iterdir())
    for entry in list(entries[0].iterdir()) if len(entries) == 1 else entries:
        entry.rename(out / entry.name)
    shutil.rmtree(scratch)


def _state() -> Path:
    return paths.cache_dir() / "apt" / BOARD.debian_architecture


def _pin(dependency: Dependency) -> Path:
    wish = f"{dependency.name}{dependency.relation}{dependency.version}"
    return _state() / "pins" / (wish + "+backport" * dependency.prefer_backport)


def _choose_version(dependency: Dependency) -> str:
    """The release's own version; a backport only where nothing else will do."""
    rows = [line.split("|") for line in _apt("apt-cache", "madison", dependency.name).splitlines()]
    offers = [
        (("-backports" in origin) != dependency.prefer_backport, offered.strip())
        for name, offered, origin in rows
        if name.strip() == dependency.name and origin.endswith("Packages")
    ]
    for _, offered in sorted(offers, key=lambda offer: offer[0]):
        compare = ["dpkg", "--compare-versions", offered, dependency.relation, dependency.version]
        if not dependency.relation or subprocess.call(compare) == 0:
            return offered
    raise UnknownPackage(
        f"Debian 12 has no package {dependency.name} for {BOARD.debian_architecture}"
    )


def _apt(program: str, *words: str, cwd: Path | None = None, retry: bool = False) -> str:
    if not (_state() / "updated").exists():
        _update_lists()
    argv = [program, "-c", str(_state() / "apt.conf"), *words]
    try:
        with store.locked(_state() / "lock"):
            return host.run(argv, cwd=cwd, inherit_environment=True)
    except HandsetError:
        if not retry:
            raise
    _update_lists()
    return _apt(program, *words, cwd=cwd)


def _update_lists() -> None:
    state = _state()
    host.require("debian-archive-keyring")
    with progress.step("reading Debian's package lists"), store.locked(state / "lock"):
        for folder in ("lists/partial", "cache/archives/partial", "empty"):
            (state / folder).mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        (state / "sources.list").write_text(_sources_list())
        (state / "apt.conf").write_text(_configuration(state))
        update = ["apt-get", "-c", str(state / "apt.conf"), "update", "--error-on=any"]
        host.run(update, inherit_environment=True)
        (state / "updated").touch()


def _sources_list() -> str:
    main = _mirror("SEHANDSET_MIRROR", "Debian")
    if not main:
        raise HandsetError(
            "the host's apt knows no Debian mirror",
            "run apt-get update, or set SEHANDSET_MIRROR to a mirror's address",
        )
    lines = [("deb", main, f"{RELEASE} main non-free"), ("deb", main, f"{RELEASE}-backports main")]
    # Mirrors keep the security archive beside the main one.
    security = _mirror("SEHANDSET_SECURITY_MIRROR", "Debian-Security")
    lines.append(("deb", security or f"{main.rstrip('/')}-security", f"{RELEASE}-security main"))
    lines += [("deb-src", main, f"{release} main") for release in SOURCE_RELEASES]
    return "".join(f"{kind} [signed-by={KEYRING}] {url} {suite}\n" for kind, url, suite in lines)


def _mirror(variable: str, label: str) -> str:
    if os.environ.get(variable):
        return os.environ[variable]
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)"]
    # A host whose lists were cleaned away has no labels to go by, only its sources' suites.
    suite = f"{RELEASE}-security" if "Security" in label else RELEASE
    for selection in ([f"Label: {label}"], ["--no-release-info", f"Release: {suite}"]):
        if found := host.run([*query, *selection], inherit_environment=True).split():
            return found[0]
    return ""


def _configuration(state: Path) -> str:
    """Read after the host's own, whose proxies carry over but whose hooks and pins do not."""
    return f"""\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
#clear APT::Default-Release;
APT::Architecture "{BOARD.debian_architecture}";
APT::Architectures {{ "{BOARD.debian_architecture}"; }};
Acquire::Languages "none";
Acquire::Retries "3";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled "false";
Dir::State::Lists "{state}/lists";
Dir::State::status "{state}/status";
Dir::Cache "{state}/cache";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "srcpkgcache.bin";
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "{state}/empty";
Dir::Etc::Preferences "{state}/status";
Dir::Etc::PreferencesParts "{state}/empty";
"""
