"""restorecon's walk, as a dry run over host folders. The guest tests set real labels."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from support.sanitized import build_driver

SOURCES = ["cmd/relabel_pool.c", "linux/relabel.c", "linux/file_labels.c", "linux/files.c"]
RULES = "/.* u:r:any\n/a(/.*)? u:r:a\n/a(/.*)? -l u:r:link\n/b/[^/]* u:r:b\n/c <<none>>\n"


@pytest.fixture
def root(tmp_path):
    for name in "abc":
        (tmp_path / "root" / name).mkdir(parents=True)
    return (tmp_path / "root").resolve()


@pytest.fixture
def walk(root):
    """Returns whether it succeeded, and the sorted (path below the root, outcome) pairs."""
    driver = build_driver(Path(__file__).with_name("relabel_driver.c"), *SOURCES, "rc/base.c")
    (root.parent / "rules").write_text(RULES)

    def run(path=".", workers=1):
        command = [driver, str(workers), root.parent / "rules", root, path]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
        assert done.returncode in (0, 3), done.stderr
        lines = [line.removeprefix(str(root)) for line in done.stdout.splitlines()]
        return done.returncode == 0, sorted(tuple(line.split("\t")) for line in lines)

    return run


def test_any_number_of_workers_visits_each_file_once(root, walk):
    rng, folders = random.Random(3), [root / name for name in "abc"]
    for number in range(1500):
        path = rng.choice(folders) / str(number)
        if rng.random() < 0.2:
            path.mkdir()
            folders.append(path)
        else:
            path.touch()
    succeeded, alone = walk()
    assert succeeded and len(dict(alone)) == len(alone) == 1500 + len(["/", "/a", "/b"])
    for workers in (2, 7, 64):
        assert walk(workers=workers) == (True, alone)


def test_a_link_is_labelled_itself_but_followed_on_the_way(root, walk):
    (root / "b/file").touch()
    (root / "a/link").symlink_to("../b")
    assert walk("a") == (True, [("/a", "u:r:a"), ("/a/link", "u:r:link")])
    assert walk("a/link") == (True, [("/a/link", "u:r:link")])
    assert walk("c/../a/link//file") == (True, [("/b/file", "u:r:b")])


@pytest.mark.parametrize("workers", [1, 4])
def test_hard_links_are_labelled_only_if_their_names_agree(root, walk, workers):
    for first, second in [("a/1", "a/2"), ("a/3", "b/4")]:
        (root / first).touch()
        os.link(root / first, root / second)
    succeeded, outcomes = walk(workers=workers)
    found = dict(outcomes)
    assert not succeeded and found["/a/1"] == "u:r:a"
    assert "hard links" in found["/a/3"] and "hard links" in found["/b/4"]


def test_a_path_that_is_too_long_is_reported_and_the_rest_is_done(root, walk):
    folder = os.open(root / "a", os.O_RDONLY)
    for _ in range(17):
        os.mkdir("x" * 250, dir_fd=folder)
        folder, parent = os.open("x" * 250, os.O_RDONLY, dir_fd=folder), folder
        os.close(parent)
    os.close(folder)
    succeeded, outcomes = walk()
    assert not succeeded and ("/b", "u:r:any") in outcomes
    assert sum("too long" in outcome for _, outcome in outcomes) == 1


@pytest.mark.parametrize(("path", "cause"), [("nothing", "No such file"), ("..", "not below")])
def test_a_bad_starting_point_is_reported(walk, path, cause):
    succeeded, [(named, outcome)] = walk(path)
    assert not succeeded and named == path and cause in outcome
