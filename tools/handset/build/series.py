"""Turns a folder of patches into a git work tree, a commit each, and back."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from handset.host import processes
from handset.host.errors import HandsetError

BASE = "unpatched"  # the tag of the commit below the series
_SEEN = ".git/series"  # what the patches were when the tree last agreed with them
_SETTINGS = (
    *("-c", "user.name=sehandset", "-c", "user.email=sehandset@localhost"),
    *("-c", "core.compression=0", "-c", "gc.auto=0"),
)
# No patch depends on the time or on a commit's name, so an unchanged one stays so.
_FORMAT = ("--zero-commit", "--no-signature", "--no-numbered", "--no-renames", "--abbrev=7")


def check_out(source: Path, patches: Path, tree: Path) -> None:
    if tree.exists() and (not tree.is_dir() or any(tree.iterdir())):
        raise HandsetError(f"{tree} already exists", "name a new or empty folder")
    processes.require("git")
    tree.mkdir(parents=True, exist_ok=True)
    # A copy, not links: editors write into a file, and the builds share the original.
    processes.run(["cp", "-a", "--reflink=auto", f"{source}/.", tree])
    _let_git_see_new_files(tree / ".gitignore")
    _git(tree, "init", "-q", "-b", "series")
    _git(tree, "add", "-A", "--force")
    _git(tree, "commit", "-q", "-m", "Linux as Debian ships it")
    _git(tree, "tag", BASE)
    (tree / _SEEN).write_text(_digest(patches))
    try:
        # One line of context must fit, as for patch(1) in a build.
        _git(tree, "am", "-q", "-C1", "--reject", *(patch.absolute() for patch in _files(patches)))
    except HandsetError:
        if not (rejects := _git(tree, "ls-files", "--others", "*.rej").split()):
            raise
        raise HandsetError(
            "\n  ".join([f"these hunks do not fit the source in {tree}:", *rejects]),
            "make their changes, delete those files, `git add -A` and `git am --continue`",
        ) from None


def write_back(tree: Path, patches: Path) -> list[Path]:
    """Replaces the patches with the tree's commits, and returns them."""
    if not (tree / _SEEN).is_file():
        raise HandsetError(
            f"{tree} is no work tree of the series", "`handset kernel edit` makes one"
        )
    if (tree / _SEEN).read_text() != _digest(patches):
        message = f"{patches} has changed since {tree} was made, and saving would undo that"
        raise HandsetError(message, "make a new tree, and bring your commits over with git am")
    if not _git(tree, "branch", "--show-current") or (tree / ".git/rebase-apply").exists():
        raise HandsetError(f"{tree} is on no branch, or in a rebase", "finish or abort that first")
    if unsaved := _git(tree, "status", "--porcelain").splitlines():
        raise HandsetError(f"{tree / unsaved[0][3:]} is in no commit", "commit or remove it")
    if _git(tree, "rev-list", "--merges", f"{BASE}.."):
        raise HandsetError(f"{tree} has a merge, which no patch can hold", f"git rebase {BASE}")

    with tempfile.TemporaryDirectory() as folder:
        _git(tree, "format-patch", "-q", *_FORMAT, "-o", folder, BASE)
        if not (written := _files(Path(folder))):
            raise HandsetError(f"{tree} has no commit above the tag {BASE}")
        old = _files(patches)
        new = [Path(shutil.copy(patch, patches)) for patch in written]
    for patch in set(old) - set(new):
        patch.unlink()
    (tree / _SEEN).write_text(_digest(patches))
    return new


def _let_git_see_new_files(ignored: Path) -> None:
    """Debian has git ignore all but its packaging, so a new file would be in no patch."""
    if ignored.exists():
        ignored.write_bytes(ignored.read_bytes().replace(b"\n/*\n", b"\n"))


def _git(tree: Path, *words: processes.Word) -> str:
    return processes.run(["git", *_SETTINGS, *words], cwd=tree)


def _files(patches: Path) -> list[Path]:
    return sorted(patches.glob("*.patch"))


def _digest(patches: Path) -> str:
    return hashlib.sha256(b"".join(patch.read_bytes() for patch in _files(patches))).hexdigest()
