"""init builds by itself, Android.bp agrees with its Makefile, and the docs with its tables."""

import os
import re
import subprocess

from handset.build import programs, toolchain
from handset.host import paths, processes, store
from support.init_builds import listed, make, rcparse
from support.init_sandbox import installed
from support.products import PLATFORM
from support.sanitized import INIT

BLUEPRINT = paths.PRODUCT / "Android.bp"
LANGUAGE = (paths.PRODUCT / "docs/reference/init-language.md").read_text()


def test_make_install_gives_init_and_every_tool():
    root = installed()
    refusal = subprocess.run([root / "sbin/init"], capture_output=True, text=True)
    assert refusal.returncode == 2 and "process 1" in refusal.stderr

    offered = subprocess.run([root / "bin/toolbox"], capture_output=True, text=True).stderr
    assert offered.split("tools:")[1].split() == listed("TOOLS")
    for tool in listed("TOOLS"):
        assert os.readlink(root / "bin" / tool) == "toolbox"


def test_it_builds_for_arm_with_glibc():
    compiler = toolchain.dynamic(PLATFORM, "libselinux1-dev", "libselinux1").cc
    built = store.cached("init-glibc", [INIT, compiler], lambda o: make(f"O={o}", f"CC={compiler}"))
    for program in ("init", "toolbox"):
        assert (built / program).read_bytes()[18] == PLATFORM.architecture.elf_machine


def test_the_static_init_is_within_its_budget():
    assert (programs.init(PLATFORM) / "init").stat().st_size <= 128 << 10


def test_includes_run_one_way():
    layers = ["rc", "core", "linux", "cmd"]
    for rank, layer in enumerate(layers):
        for source in (INIT / layer).glob("*.[ch]"):
            used = set(re.findall(r'#include "(?:\.\./)?(\w+)/', source.read_text()))
            assert used <= set(layers[: rank + 1]), source


def test_android_bp_is_well_formed_and_lists_the_makefiles_sources():
    processes.require("blueprint-tools")
    text = BLUEPRINT.read_text()
    assert processes.run(["bpfmt", "-o", BLUEPRINT]) == text
    modules = dict(re.findall(r'name: "sehandset_(\w+)",(.*?)^}', text, re.DOTALL | re.MULTILINE))

    def strings(module, key):
        return re.findall(
            r'"(.*?)"', re.search(rf"{key}: \[(.*?)\]", modules[module], re.DOTALL)[1]
        )

    def sources(module):
        for name in strings(module, "srcs"):
            yield from sources(name.removeprefix(":sehandset_")) if name[0] == ":" else [name]

    everything = set()
    for program in ("init", "toolbox", "rcparse"):
        expected = sorted(f"init/{name}" for name in listed(f"{program}_SOURCES"))
        assert sorted(sources(program)) == expected
        everything.update(expected)
    assert everything == {f"init/{path.relative_to(INIT)}" for path in INIT.glob("*/*.c")}
    assert strings("toolbox", "symlinks") == listed("TOOLS")


def test_the_documented_words_are_the_keyword_table():
    rows = re.findall(r"^\| `(.*?)` \| (command|option) \| (.*?) \|", LANGUAGE, re.MULTILINE)
    assert [(form.replace("\\|", "|"), kind, status) for form, kind, status in rows] == [
        (
            f"{word['name']} {word['usage']}".strip(),
            word["kind"],
            f"no: needs {word['needs']}" if word["needs"] else "yes",
        )
        for word in rcparse("--keywords")
    ]


def test_every_limit_is_documented():
    limits = re.findall(r"#define (\w+) (\d+)", (INIT / "rc/bounds.h").read_text())
    documented = re.findall(r"^\|.*\| ([\d,]+) \| `(\w+)` \|$", LANGUAGE, re.MULTILINE)
    assert {(name, value.replace(",", "")) for value, name in documented} == set(limits)
