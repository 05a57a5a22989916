"""Random .sp rules: libsepol's decisions against a direct reading of the rules."""

import itertools
import posixpath
import random

import pytest

from handset.model.labels import type_of
from handset.selinux.query import Policy
from support.devices import TestDevice
from support.policies import compiled

ROOTS = ["/data/p", "/system/p", "/run/p", "/dev/p"]
DOMAINS = ["one_t", "two_t", "three_t"]
BYSTANDERS = ["init_t", "sysadm_t", "shell_t", "keeper_t", "logd_t"]
# `a` is a prefix of `ab`; no rule names `z`.
NAMES, PROBES = ["a", "ab"], ["a", "ab", "z"]
KINDS = ["dir", "file", "fifo_file", "chr_file"]

# A hand-written neighbour that uses what makes splitting a type hard: an alias, an exclusion,
# a boolean, and labels of its own in the middle of the tree.
KEEPER_TE = """
    daemon_domain(keeper)
    type kept_t alias kept_old_t, file_type;
    bool keeper_writes true;
    allow keeper_t kept_old_t:file file_read;
    allow keeper_t { file_type -kept_t -data_file_t }:fifo_file getattr;
    if (keeper_writes) { allow keeper_t { kept_t run_t }:{ file fifo_file } { create write }; }
    allow daemon kept_t:fifo_file read;
"""
KEEPER_FC = """
    /data/p/a/ab(/.*)?  system_u:object_r:kept_t
    /data/p/ab/[^/]* -- system_u:object_r:kept_t
    /system/p/a/a       system_u:object_r:kept_t
    /dev/p/a[a-z]+      system_u:object_r:kept_t
"""

FILE_RIGHTS = {
    "r": {"read"},
    "o": {"write", "append"},
    "a": {"append"},
    "c": {"create"},
    "e": {"unlink", "rename"},
    "t": {"setattr"},
    "x": {"execute", "read"},
}
RIGHTS = {
    "file": FILE_RIGHTS,
    "fifo_file": {**FILE_RIGHTS, "x": set()},
    "chr_file": {**FILE_RIGHTS, "x": set(), "c": set(), "e": set()},
    "dir": {
        "s": {"read"},
        "c": {"create", "add_name"},
        "e": {"rmdir", "rename", "remove_name"},
        "t": {"setattr"},
    },
}
COMPARED = {kind: set().union(*rights.values()) for kind, rights in RIGHTS.items()}
COMPARED["dir"].add("search")
# What the base policy's neverallows leave to a daemon there.
LETTERS = {"/data/p": "rsoacet", "/run/p": "rsoacet", "/dev/p": "rsoat", "/system/p": "rsx"}


def paths_below(root, names, depth):
    for length in range(depth + 1):
        for tail in itertools.product(names, repeat=length):
            yield posixpath.join(root, *tail)


def random_rules(rng):
    """(path, form, letters); no letters is a deny."""
    rules = []
    for root in rng.choices(ROOTS, k=rng.randint(4, 14)):
        letters = set(rng.sample(LETTERS[root], rng.choice([0, 1, 1, 2, 3])))
        path = rng.choice(list(paths_below(root, NAMES, 2)))
        rules.append((path, rng.choice(["", "/", "/*", "/**", "/**"]), letters))
    return rules


def source(domain, rules, devices):
    lines = [
        f"allow {path}{form} {','.join(sorted(letters))};" if letters else f"deny {path}{form};"
        for path, form, letters in rules
    ]
    return "\n".join(["{", f"domain {domain};", "allowdev -root /dev;" * devices, *lines, "}\n"])


class Reading:
    """The language as docs/reference/path-policy.md states it, one path at a time."""

    def __init__(self, rules, devices):
        self.devices = devices
        self.patterns = {}
        for path, form, letters in rules:
            earlier = self.patterns.get((path, form), set())
            self.patterns[path, form] = earlier | letters if letters else set()

    def letters(self, path, kind):
        """Those of the nearest rule; None if there is none."""
        if kind == "dir":
            candidates = [(path, "/"), (path, "/*"), (path, "/**")]
        else:
            candidates = [(path, ""), (path, "/**"), (posixpath.dirname(path), "/*")]
        while path != "/":
            path = posixpath.dirname(path)
            candidates.append((path, "/**"))
        return next((self.patterns[key] for key in candidates if key in self.patterns), None)

    def rights(self, path, kind):
        letters = self.letters(path, kind) or set()
        if kind == "chr_file" and not (self.devices and path.startswith("/dev/")):
            return set()
        rights = set().union(*(RIGHTS[kind].get(letter, ()) for letter in letters))
        if kind == "dir":
            below = [*paths_below(path, [*PROBES, "p"], 1), *(p for p, _ in self.patterns)]
            below = [p for p in below if p.startswith(f"{path}/")]
            inside = {(p, k): self.letters(p, k) or set() for p in below for k in ("dir", "file")}
            direct = set().union(
                *(v for (p, _), v in inside.items() if posixpath.dirname(p) == path)
            )
            deeper = any(self.letters(f"{p}/z", "file") for p in below)
            rights |= {"search"} if letters or deeper or any(inside.values()) else set()
            rights |= {"add_name"} if "c" in direct else set()
            rights |= {"remove_name"} if "e" in direct else set()
        return rights


class Build:
    def __init__(self, folder, files):
        device = TestDevice(folder)
        device.write("sepolicy/keeper.te", KEEPER_TE)
        device.write("sepolicy/keeper.fc", KEEPER_FC)
        for domain, text in files.items():
            device.write(f"sepolicy/{domain}.sp", text)
        result = compiled(device)
        self.policy, self.labels, self.known = Policy(result.binary), result.labels, {}

    def on_label(self, domain, label, kind):
        if (domain, label, kind) not in self.known:
            self.known[domain, label, kind] = self.policy.allowed(domain, label, kind)
        return self.known[domain, label, kind]

    def allowed(self, domain, path, kind):
        return self.on_label(domain, self.labels.type_of(path, kind), kind)

    def label_when_made(self, maker, path, kind):
        """On tmpfs, with each directory on the way made by sysadm_t."""
        parent, name = posixpath.split(path)
        if parent == "/":
            return self.labels.type_of(path, kind)
        above = self.label_when_made("sysadm_t", parent, "dir")
        return type_of(self.policy.transition(maker, above, kind, name))


@pytest.fixture(scope="module")
def without_rules(tmp_path_factory):
    files = {domain: source(domain, [], False) for domain in DOMAINS}
    return Build(tmp_path_factory.mktemp("sp") / "device", files)


@pytest.mark.parametrize("seed", range(12))
def test_decisions_follow_the_rules_and_leave_others_alone(seed, without_rules, tmp_path):
    rng = random.Random(seed)
    written = {domain: (random_rules(rng), rng.random() < 0.7) for domain in DOMAINS}
    readings = {domain: Reading(*one) for domain, one in written.items()}
    build = Build(tmp_path / "device", {d: source(d, *one) for d, one in written.items()})
    probes = [path for root in ROOTS for path in paths_below(root, PROBES, 3)]
    probes += [posixpath.dirname(root) for root in ROOTS]

    granted = 0
    for path, kind in itertools.product(probes, KINDS):
        if path.startswith("/system") and kind not in ("dir", "file"):
            continue  # an image has no others
        for domain in BYSTANDERS:
            before = without_rules.allowed(domain, path, kind)
            assert build.allowed(domain, path, kind) == before, (domain, path, kind)
        for domain, reading in readings.items():
            got = build.allowed(domain, path, kind) & COMPARED[kind]
            wanted = reading.rights(path, kind)
            base = without_rules.allowed(domain, path, kind) & COMPARED[kind]
            if reading.letters(path, kind) == set():
                assert wanted <= got <= wanted | (base & {"search"}), (domain, path, kind)
            else:
                assert got == wanted | base, (domain, path, kind)
            granted += bool(wanted - base)
    assert granted > 0

    # On tmpfs the label comes from a type transition, and must mean the same.
    for path, kind in itertools.product(paths_below("/run/p", PROBES, 3), KINDS[:3]):
        if kind != "dir" and any((path, "/**") in r.patterns for r in readings.values()):
            continue  # the top of a tree is a directory
        makers = [d for d, r in readings.items() if "c" in (r.letters(path, kind) or ())]
        for maker in ["sysadm_t", *makers]:
            label = build.label_when_made(maker, path, kind)
            for domain in DOMAINS + BYSTANDERS:
                got = build.on_label(domain, label, kind)
                assert got == build.allowed(domain, path, kind), (maker, domain, path, kind)
