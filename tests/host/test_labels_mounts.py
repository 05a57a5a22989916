"""The rule sets that the kernel gets for mounts with path labels."""

import os
import posixpath
import random
import shlex
from pathlib import Path

import pytest

from handset.build import rc
from handset.host.errors import Location, SourceErrors
from handset.model.labels import KIND_FLAGS, Labels
from handset.model.namespace import Namespace
from handset.model.script import Action, Script, Statement
from handset.model.tree import Tree
from handset.policy.path_rules import PathRules
from handset.selinux.file_contexts import parse
from support.policies import compiled


def mounts_of(*commands, tree=None):
    statements = [
        Statement(Location(Path("init.rc"), number), tuple(command.split()))
        for number, command in enumerate(commands, 1)
    ]
    action = Action(Location(Path("init.rc")), "fs", {}, tuple(statements))
    return PathRules(Namespace.as_booted(Script((action,)), tree or Tree(), {}))


def labels_of(text):
    return Labels(parse(text, Path("file_contexts")))


def kernel_lookup(rules, path, flag):
    """The kernel's order: exact, the parent's children, then the nearest tree."""
    keys = [path or "/", *([f"{path.rpartition('/')[0]}//*"] if path else []), f"{path}//**"]
    while path:
        path = path.rpartition("/")[0]
        keys.append(f"{path}//**")
    return next(rules[key, f] for key in keys for f in (flag, None) if (key, f) in rules)


@pytest.mark.parametrize("seed", range(40))
def test_the_kernels_rules_give_what_file_contexts_gives(seed):
    rng = random.Random(seed)

    def path(start):
        return posixpath.join(start, *rng.choices(["a", "ab", "m"], k=rng.randrange(4)))

    lines = {("/.*", ""): "u:r:default"}
    for number in range(rng.choice([3, 30])):
        pattern = path(rng.choice(["/m", "/m/a"])) + rng.choice(["", "/[^/]*", "(/.*)?"])
        lines[pattern, rng.choice(["", "", "-d", "--"])] = f"u:r:t{number}"
    labels = labels_of("".join(f"{p} {flag} {context}\n" for (p, flag), context in lines.items()))

    rules = {}
    for line in mounts_of("mount jffs2 mtd@x /m/a pathlabels=x").genfscon(labels):
        _, name, key, *flag, context = shlex.split(line.text)
        assert name == "path.x"
        rules[key, flag[0] if flag else None] = context
    assert not any((key, None) in rules for key, flag in rules if flag), "a policy cannot hold both"
    for _ in range(200):
        inside = path("/m/a")
        kind = "dir" if inside == "/m/a" else rng.choice(["dir", "file", "sock_file"])
        found = kernel_lookup(rules, inside.removeprefix("/m/a"), KIND_FLAGS[kind])
        assert found == labels.lookup(inside, kind).context, (inside, kind)


def test_each_mount_has_its_own_rules_also_from_an_fstab(tmp_path):
    tree = Tree()
    (tmp_path / "fstab").write_text("# a comment\nubi0 /b ubifs noatime,pathlabels=two defaults\n")
    tree.add_file("/fstab", tmp_path / "fstab")
    commands = ["mount jffs2 x /a pathlabels=one", "mount tmpfs x /a/tmp", "mount_all /fstab"]
    labels = labels_of("/a(/.*)? u:r:a\n/a/tmp/x <<none>>\n/b(/.*)? u:r:b\n/b/f -- u:r:f\n")
    tree.add_text("/init.rc", "\n".join(["on fs", *commands]))
    rules = PathRules(Namespace.as_booted(rc.parse(tree, {}), tree, {}))
    assert [line.text for line in rules.genfscon(labels)] == [
        'genfscon path.one "//**" u:r:a',
        'genfscon path.two "//**" u:r:b',
        'genfscon path.two "/f" -- u:r:f',
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("mount jffs2 y /b pathlabels=one", "in use for /a"),
        ("mount jffs2 y /b pathlabels=", "cannot name a rule set"),
        ("mount jffs2 y /b pathlabels=two", "no label for /b"),
    ],
)
def test_a_faulty_mount_is_named(second, message):
    with pytest.raises(SourceErrors, match=f"init.rc:2: error: .*{message}"):
        mounts_of("mount jffs2 x /a pathlabels=one", second).genfscon(labels_of("/a(/.*)? u:r:a"))


def test_rules_that_can_label_nothing_are_warned_of():
    tree = Tree()
    tree.add_symlink("/var", "/data/var")
    mounts = mounts_of("mount jffs2 x /data pathlabels=data", "mount vfat y /card", tree=tree)
    patterns = ["/var", "/var/log(/.*)?", "/data/var/log", "/card(/.*)?", "/card/x", "/dev/.*"]
    labels = labels_of("".join(f"{pattern} u:r:t\n" for pattern in patterns))
    link, card = mounts.idle_rules(labels)
    assert (link.location.line, link.hint) == (2, "write /data/var/log(/.*)?")
    assert card.location.line == 5 and "all of /card has one label" in card.message


def test_hard_links_must_share_their_label(device):
    first = device.write("system/share/one", "text")
    os.link(first, first.with_name("two"))
    compiled(device)
    device.write("sepolicy/file_contexts", "/system/share/two system_u:object_r:system_lib_t\n")
    with pytest.raises(SourceErrors, match="/system/share/two .* hard link to /system/share/one"):
        compiled(device)
