"""Policy by path: how the binary policy and its compile time grow with the number of daemons."""

import argparse
import os
import tempfile
from pathlib import Path

from handset.bench.model import Metric, Plan, Sample, Subject, Target
from handset.bench.setup import Setup
from handset.host import paths
from handset.model.layer import Kind, Layer
from handset.policy.compile import compile_policy
from handset.policy.sources import Sources

CLOCKS = ("wall",)
DAEMONS = (0, 10, 25, 50, 100)
TEN_DAEMONS_BYTES = 30 << 10

_DAEMON = """\
{{
domain {name}_t;
program /system/bin/{name};
include daemon.sp;
include nameservice.sp;
allow /system/etc/hosts r;
allow /system/etc/{name}.conf r;
allow /system/etc/{name}.d/* r,s;
allow /system/share/{name}/** r,s;
allow /system/lib/{name}/* r,x;
allow /system/bin/{name}-helper x;
allow /data/shared/** r,s;
allow /data/{name}/** r,w,s;
allow /data/{name}/keys/* r;
deny /data/{name}/private/**;
allow /data/log/{name}/* a,c;
allow /data/var/cache/{name}/** r,w,s;
allow /run/{name}/** r,w,s;
allow /dev/rtc0 r;
allow /proc/meminfo r;
allow /proc/sys/kernel/hostname r;
allowtmp -dir /tmp -name auto r,w;
allownet -protocol tcp -port {port} server;
allownet -protocol udp -port {port} server;
allownet -protocol tcp -port 443 client;
allowcom -unix self w;
allowcom -sig self o;
allowprop vendor.{name}.;
allowpriv cap_setuid,cap_setgid;
allowpriv cap_chown;
}}
"""


def write_daemons(sepolicy: Path, count: int) -> None:
    """Daemons of 31 lines, each with its own directories, port and properties, and shared ones."""
    for number in range(count):
        name = f"daemon{number}"
        (sepolicy / f"{name}.sp").write_text(_DAEMON.format(name=name, port=7000 + number))


def plan(args: argparse.Namespace, setup: Setup) -> Plan:
    base = setup.product.as_written

    def subject(count: int) -> Subject:
        def measure(_: int) -> Sample:
            with tempfile.TemporaryDirectory() as name:
                added = Layer(Kind.ADDITION, Path(name))
                added.sepolicy.mkdir()
                # A file at a new path each time, so that the build's cache cannot answer.
                (added.sepolicy / "empty.te").touch()
                write_daemons(added.sepolicy, count)
                layers, before = Sources([*base.device.layers, added]), os.times()
                policy = compile_policy(
                    layers, base.device.variant, base.script, base.namespace, path_labels=True
                )
                own, children = _spent(before)
            size = policy.binary.stat().st_size
            return Sample({"binary policy": size, "compile": own + children, "of it Python": own})

        sources = [paths.PRODUCT / "sepolicy", paths.PACKAGE / "policy"]
        return Subject(f"+{count}", measure, [sources, base.policy.binary, _DAEMON])

    return Plan(
        "Policy by path, by the number of added daemons",
        [
            Metric("binary policy", "B", "difference", target=Target("+10", TEN_DAEMONS_BYTES)),
            Metric("compile", "ms", "difference"),
            Metric("of it Python", "ms", "difference"),
        ],
        [subject(count) for count in DAEMONS],
        center="median",
        notes=[
            "Times are the host's processor time for the whole policy build, without its cache."
        ],
    )


def _spent(before: os.times_result) -> tuple[float, float]:
    """Milliseconds of processor time: this process's, and that of m4 and checkpolicy."""
    user, system, child_user, child_system, _ = (
        1000 * (now - then) for now, then in zip(os.times(), before, strict=True)
    )
    return user + system, child_user + child_system
