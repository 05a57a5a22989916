"""kernel/patches as a git work tree, and back."""

import re
import shutil
from dataclasses import replace

import pytest

from handset.build import kernel, series
from handset.host import processes
from handset.host.errors import HandsetError
from support import products


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def git(tree, *words):
    processes.run(["git", "-c", "user.name=A", "-c", "user.email=a@localhost", *words], cwd=tree)


@pytest.fixture
def patches(tmp_path):
    return shutil.copytree(kernel.PATCHES, tmp_path / "patches")


@pytest.fixture
def tree(tmp_path, patches):
    """Of only the files that the series touches: all of Linux would take a minute."""
    text = b"".join(contents(patches).values()).decode()
    for name in (".gitignore", *re.findall(r"^--- a/(\S+)", text, re.MULTILINE)):
        if (kernel.source() / name).exists():
            (tmp_path / "linux" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(kernel.source() / name, tmp_path / "linux" / name)
    series.check_out(tmp_path / "linux", patches, tmp_path / "tree")
    return tmp_path / "tree"


def test_an_untouched_tree_gives_the_same_changes_back(tree, patches):
    """A point release moves lines, renames blobs and rewords the context, so those may differ."""

    def less_context(folder):
        context = re.compile(rb"^(index |@@ | ).*\n", re.MULTILINE)
        return {name: context.sub(b"", text) for name, text in contents(folder).items()}

    series.write_back(tree, patches)
    assert less_context(patches) == less_context(kernel.PATCHES)


def test_commits_that_come_and_go_are_patches_that_come_and_go(tree, patches):
    *kept, last = sorted(contents(patches))
    git(tree, "reset", "--hard", "HEAD^")
    (tree / "NOTES").write_text("text\n")
    git(tree, "add", "NOTES")
    git(tree, "commit", "-m", "Add notes")
    series.write_back(tree, patches)
    assert sorted(contents(patches)) == [*kept, f"{last[:4]}-Add-notes.patch"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tree, _: (tree / "new.c").write_text(""), "new.c is in no commit"),
        (lambda tree, _: (tree / "fs/new.c").write_text(""), "fs/new.c is in no commit"),
        (lambda tree, _: git(tree, "checkout", "HEAD^"), "on no branch"),
        (lambda tree, _: git(tree, "reset", "--hard", series.BASE), "has no commit above"),
        (lambda _, patches: max(patches.iterdir()).write_text("x"), "saving would undo that"),
        (lambda tree, _: shutil.rmtree(tree / ".git"), "is no work tree"),
    ],
)
def test_saving_loses_nothing(tree, patches, change, message):
    change(tree, patches)
    before = contents(patches)
    with pytest.raises(HandsetError, match=message):
        series.write_back(tree, patches)
    assert contents(patches) == before


def test_a_folder_in_use_is_left_alone(tree, patches, tmp_path):
    with pytest.raises(HandsetError, match="already exists"):
        series.check_out(tmp_path / "linux", patches, tree)


def later_release(tmp_path, lines):
    """Makes a series that turns d into ours, and gives it a source of these lines."""
    source, patches, first = tmp_path / "source", tmp_path / "series", tmp_path / "first"
    source.mkdir()
    patches.mkdir()
    (source / "file").write_text("a\nb\nc\nd\ne\nf\ng\n")
    series.check_out(source, patches, first)
    (first / "file").write_text("a\nb\nc\nours\ne\nf\ng\n")
    git(first, "commit", "-am", "Change d")
    series.write_back(first, patches)
    (source / "file").write_text("".join(f"{line}\n" for line in lines))
    return source, patches, tmp_path / "second"


def test_a_release_that_changes_only_the_context_takes_the_series(tmp_path):
    source, patches, tree = later_release(tmp_path, "ABcdefg")
    series.check_out(source, patches, tree)
    assert (tree / "file").read_text().split() == [*"ABc", "ours", *"efg"]


def test_a_hunk_that_does_not_fit_is_named_and_can_be_mended_and_saved(tmp_path):
    source, patches, tree = later_release(tmp_path, "abcDefg")
    with pytest.raises(HandsetError, match=r"do not fit the source in .*:\n  file\.rej\n"):
        series.check_out(source, patches, tree)
    with pytest.raises(HandsetError, match="finish or abort"):
        series.write_back(tree, patches)
    (tree / "file").write_text("a\nb\nc\nours\ne\nf\ng\n")
    (tree / "file.rej").unlink()
    git(tree, "add", "-A")
    git(tree, "am", "--continue")
    (saved,) = series.write_back(tree, patches)
    assert "-D\n+ours\n" in saved.read_text()


def test_a_build_names_the_patch_and_the_release_that_do_not_fit(tmp_path):
    patch = tmp_path / "0001-old.patch"
    patch.write_text("--- a/Makefile\n+++ b/Makefile\n@@ -1 +1 @@\n-long gone\n+ours\n")
    with pytest.raises(HandsetError) as failure:
        kernel.check_options(replace(products.product().kernel_spec, patches=(patch,)))
    said = str(failure.value)
    assert f"0001-old.patch does not apply to Linux {kernel.source_package().version}" in said
    assert "Makefile.rej" in said
    assert "handset kernel edit" in said


@pytest.mark.parametrize("version", ["6.12.0-0", "6.12", "../../lock", " "])
def test_a_release_that_debian_lacks_is_refused_with_those_that_it_has(monkeypatch, version):
    monkeypatch.setenv("SEHANDSET_LINUX", version)
    with pytest.raises(HandsetError, match=r"no version of .*\n  hint: Debian has 6\.12\.\d+-"):
        kernel.source_package()


def test_a_release_can_be_named(monkeypatch):
    usual = kernel.source_package()
    monkeypatch.setenv("SEHANDSET_LINUX", usual.version)
    assert kernel.source_package() == usual
