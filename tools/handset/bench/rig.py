"""A handset that is built once and booted for each run, with the guards that every run needs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from handset.bench.model import InvalidRun
from handset.build import kernel, product
from handset.errors import UsageError
from handset.options import Options
from handset.vm import guest as guests
from handset.vm import log

TIMEOUT_SECONDS = 1800.0  # of one run, unless --timeout says otherwise
ESSENTIAL_SERVICES = ("agent", "logd")
LAST_LINES = 6

Expected = Callable[[log.Denial], bool]


def _none(denial: log.Denial) -> bool:
    return False


@dataclass(frozen=True)
class Rig:
    options: Options
    built: product.Build
    services: tuple[str, ...] = ()  # left running, besides the essential ones

    @classmethod
    def build(cls, options: Options, spec: kernel.KernelSpec | None = None) -> "Rig":
        """With `spec`, that kernel stands in for `options.kernel`, whose images it boots."""
        if options.variant != "userdebug":
            raise UsageError("benchmarks need the userdebug console", "leave out --variant")
        image = kernel.build(spec).image if spec else options.kernel_image
        timeout = options.timeout or TIMEOUT_SECONDS
        options = replace(options, kernel_image=image, timeout=timeout, wipe_data=True)
        return cls(options, product.build(options))

    @classmethod
    def for_kernels(cls, options: Options, names: Sequence[str]) -> dict[str, "Rig"]:
        """--kernel-image stands in for the kernel that --kernel names."""
        if options.kernel_image and options.kernel not in names:
            raise UsageError(
                f"--kernel-image stands in for {options.kernel}, which is not compared",
                "say with --kernel which one it is",
            )
        images = {options.kernel: options.kernel_image}
        return {
            name: cls.build(replace(options, kernel=name, kernel_image=images.get(name)))
            for name in names
        }

    @property
    def inputs(self) -> list[object]:
        built, options = self.built, self.options
        machine = [options.cpus or built.product.device.cpus, options.append]
        machine.append(options.memory or built.product.device.memory)
        return [built.kernel, built.ramdisk, built.system, built.flash, built.card, machine]

    def seeded(self, number: int) -> "Rig":
        """Under --icount, each run gets a seed of its own."""
        return replace(self, options=replace(self.options, seed=self.options.seed + number))

    @contextmanager
    def boot(self, expected: Expected = _none) -> Iterator[guests.Guest]:
        """A quiet guest, whose other services are stopped.

        If anything but the `expected` is denied between boot and power-off, the run is invalid.
        """
        with guests.boot(self.options, self.built) as guest:
            names = [service.name for service in self.built.product.script.services]
            _stop(guest, [n for n in names if n not in (*ESSENTIAL_SERVICES, *self.services)])
            try:
                yield guest
            except InvalidRun:
                check_log(guest.log(), expected)  # a denial is the likelier cause
                raise
        check_log(guest.log(), expected)


def check_log(text: str, expected: Expected = _none) -> None:
    stray = [denial.line for denial in log.denials(text) if not expected(denial)]
    if stray := stray + log.refusals(text):
        raise InvalidRun(f"{len(stray)} unexpected denial(s), the first: {stray[0]}")
    if lost := log.losses(text):
        raise InvalidRun(f"a denial may have gone unseen: {lost[0]}")


def output(guest: guests.Guest, script: str) -> str:
    """What a script prints in the console's domain. If it fails, the run is invalid."""
    result = guest.sh(script)
    if result.status != 0:
        said = (result.stdout + result.stderr).decode(errors="replace").splitlines()
        ending = " | ".join(filter(None, said[-LAST_LINES:]))
        raise InvalidRun(f"a tool failed with status {result.status}: {ending}")
    return result.text


def _stop(guest: guests.Guest, services: Sequence[str]) -> None:
    stops = "".join(f"stop {name}; " for name in services)
    output(guest, f"set -e; {stops} while [[ $(getprop) = *'[stopping]'* ]]; do sleep 0.1; done")
