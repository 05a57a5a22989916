"""Scenarios for init's core on a fake system; tests/host/init/fake_os.h says how that behaves."""

import struct
from textwrap import dedent

from support.init_builds import run_checked, simulator

SET_V2 = 0x00020001
SET, GET, LIST, STATUS, LOAD = range(0x53450001, 0x53450006)
LOADS_POLICY = "\non early-init\n    loadpolicy /se-policy\n"


def message(command, name="", value=""):
    parts = [part.encode() if isinstance(part, str) else part for part in (name, value)]
    return struct.pack("=I", command) + b"".join(struct.pack("=I", len(p)) + p for p in parts)


def message_v1(name, value):
    return struct.pack("=I32s92s", 1, name.encode(), value.encode())


class Trace:
    def __init__(self, text):
        self.events = [tuple(line.split(" ", 1)) for line in text.splitlines()]

    def of(self, *kinds):
        """The events of these kinds, in order. For one kind, less that first word."""
        return [text for _, text in self.timed(*kinds)]

    def timed(self, *kinds):
        skip = len(kinds[0]) + 1 if len(kinds) == 1 else 0
        return [(int(at), text[skip:]) for at, text in self.events if text.split()[0] in kinds]

    def starts(self, name):
        return [at for at, text in self.timed("spawn") if text.split()[0] == name]

    @property
    def started(self):
        return [text.split()[0] for text in self.of("spawn")]

    @property
    def marks(self):
        """The arguments of `hostname`, which scenarios use to show that a line ran."""
        return [text.split(" ", 1)[1] for text in self.of("run") if text.startswith("hostname ")]


class Scenario:
    """Boots `script`. Each method adds a step and lets init do all that is then due."""

    def __init__(self, script, files=(), cmdline="", policy=LOADS_POLICY):
        self.steps = []
        everything = {
            "/init.rc": dedent(script).lstrip("\n") + policy,
            "/proc/cmdline": cmdline,
            "/se-policy": "",
            "/property_contexts": "* u:object_r:any_prop_t",
            **dict(files),
        }
        for path, text in everything.items():
            if text is not None:
                self.file(path, text)
        self._add("boot")

    def _add(self, step):
        self.steps.append(step)
        return self

    def file(self, path, text):
        return self._add(f"file {path} {dedent(text).encode().hex()}")

    def wait(self, seconds):
        return self._add(f"wait {round(seconds * 1000)}")

    def exit(self, name, status=0):
        return self._add(f"end {name} {status << 8}")

    def send(self, request, uid=0, context="any"):
        return self._add(f"request {uid} {context} {request.hex()}")

    def set(self, name, value, **peer):
        return self.send(message(SET, name, value), **peer)

    def get(self, name):
        return self.send(message(GET, name))

    def status(self, name=""):
        return self.send(message(STATUS, name))

    def load(self, path, **peer):
        return self.send(message(LOAD, "", path), **peer)

    def deadline(self):
        return self._add("deadline")

    def play(self):
        return self._traces()[0]

    def starve(self):
        """The usual trace, then one for each allocation failing."""
        return self._traces("--starve")

    def _traces(self, *words):
        text = run_checked([simulator(), *words], "\n".join(self.steps).encode())
        return [Trace(part) for part in text.split("0 begin\n")[1:]]
