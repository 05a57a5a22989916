"""Puts lmbench on a device, and makes a subject of any kernel that boots it."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from handset.bench import arguments, confinement, device
from handset.bench.lmbench import probes, rows, script
from handset.bench.model import Sample, Subject
from handset.bench.rig import Rig
from handset.build import debian, toolchain
from handset.options import Options

PACKAGE = "lmbench"
PROGRAMS = (
    *("bw_pipe", "bw_unix", "hello", "lat_connect", "lat_ctx", "lat_fs", "lat_pagefault"),
    *("lat_pipe", "lat_proc", "lat_sig", "lat_syscall", "lat_tcp", "lat_udp", "lat_unix", "lmdd"),
)


def add_rows(parser: argparse.ArgumentParser, default: Sequence[str] = rows.DEFAULT) -> None:
    known = [name for name in rows.NAMES if name in (*rows.DEFAULT, *default)]
    parser.add_argument(
        "--rows",
        type=arguments.some_of(known),
        default=list(default),
        metavar="A,B*",
        help=f"only these rows, of: {' '.join(known)}",
    )


def install(
    options: Options, packages: Sequence[str] = (), files: device.Files | None = None
) -> Options:
    """`options` with a device that has lmbench, and whatever else is asked for."""
    (programs,) = debian.package(PACKAGE).glob("usr/lib/lmbench/bin/*")
    sources, glibc = device.SOURCES / "lmbench", toolchain.dynamic()
    added: device.Files = {
        **{f"system/bin/{name}": programs / name for name in PROGRAMS},
        f"data{probes.HELLO}": "/system/bin/hello",
        "system/bin/lat_files": toolchain.program(
            "lat_files", [sources / "lat_files.c"], toolchain=glibc
        ),
        script.FAST_CLOCK[1:]: toolchain.program(
            "fast_clock.so", [sources / "fast_clock.c"], ["-shared", "-fPIC"], glibc
        ),
        **(files or {}),
    }
    folder = device.assemble(options, [PACKAGE, *packages], added)
    # A random layout changes the number of page tables, and so the cost of a fork, by chance.
    append = f"norandmaps {options.append}".strip()
    # One CPU, as in the Android paper: on two, a round trip would time the emulator's threads.
    return replace(options, device=folder, append=append, cpus=options.cpus or 1)


def subject(
    name: str, rig: Rig, chosen: Sequence[str], under: confinement.Confinement | None = None
) -> Subject:
    """`rig` is built from the options that `install` returned."""
    icount = rig.options.icount
    text = script.write(chosen, icount)

    def measure(number: int) -> Sample:
        printed = confinement.run(rig.seeded(number), text, under)
        return Sample(script.read(printed, chosen, icount))

    return Subject(name, measure, [rig.inputs, text])
