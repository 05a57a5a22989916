"""A device: its folder, and the layers that lie under it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from handset.host import paths
from handset.host.errors import HandsetError, source_error
from handset.model import board as boards
from handset.model import feature as features
from handset.model import layer
from handset.model.board import Board
from handset.model.contents import Contents
from handset.model.feature import Feature
from handset.model.layer import Kind, Layer
from handset.model.platform import SUITES, Platform
from handset.model.toml_table import FORMAT, Table

BASE = paths.PRODUCT / "device/base"
VARIANTS = ("userdebug", "user")


@dataclass(frozen=True)
class Device:
    folder: Path
    variant: str
    board: Board
    platform: Platform
    features: tuple[Feature, ...]
    layers: tuple[Layer, ...]  # each lies over those before it
    contents: Contents
    memory: int
    cpus: int

    @property
    def sepolicy(self) -> Path:
        return self.folder / "sepolicy"

    @property
    def properties(self) -> dict[str, str]:
        """What /default.prop sets."""
        return {
            "ro.build.type": self.variant,
            "ro.debuggable": str(int(self.variant == "userdebug")),
            "ro.board.card": self.board.card.node,
        }

    @property
    def kernel_fragments(self) -> list[Path]:
        files = (each.folder / "kernel.config" for each in self.layers)
        return [file for file in files if file.is_symlink() or file.exists()]


def load(
    folder: Path,
    variant: str = VARIANTS[0],
    board: str | None = None,
    added_features: Sequence[str] = (),
    additions: Sequence[Path] = (),
) -> Device:
    """`board` overrules the device's own. Features that it lacks, then `additions`, come last."""
    top = _read_settings(folder)
    named = top.get("board", str, boards.DEFAULT, "a name or a folder, in quotes")
    chosen = boards.find(board) if board else boards.find(named, folder, top.locate("board"))
    own = _features_of(top, folder)
    has = {feature.name for feature in own}
    every = features.with_needs([*own, *(features.find(n) for n in added_features if n not in has)])

    def with_variants(*layers: Layer) -> list[Layer]:
        folders = (each.folder / "variants" / variant for each in layers)
        return [*layers, *(Layer(Kind.VARIANT, one) for one in folders if one.is_dir())]

    below = [chosen.layer, *(feature.layer for feature in own)]
    layers = [
        Layer(Kind.BASE, BASE, Table.read(BASE / "device.toml")),
        *below,
        Layer(Kind.VARIANT, paths.PRODUCT / "device/variants" / variant),
        *with_variants(*below)[len(below) :],
        *with_variants(Layer(Kind.DEVICE, folder, top)),
        *with_variants(*(feature.layer for feature in every[len(own) :])),
        *map(_addition, additions),
    ]
    contents = Contents()
    for settings in filter(None, (each.settings for each in layers)):
        contents.add(settings)
    return Device(
        folder,
        variant,
        chosen,
        Platform(chosen.architecture, top.choice("suite", SUITES, SUITES[0])),
        tuple(every),
        tuple(layers),
        contents,
        memory=top.number("memory", chosen.memory_mb, min(128, chosen.memory_mb[-1])),
        cpus=top.number("cpus", chosen.cpus, 1),
    )


def _read_settings(folder: Path) -> Table:
    for name in ("device.toml", "init.rc"):
        if not (folder / name).is_file():
            raise HandsetError(
                f"{folder} is not a device folder: it has no {name}",
                "`handset new DIR` makes one",
            )
    top = Table.read(folder / "device.toml")
    if "format" not in top.values:
        raise source_error(top.start, "format is missing", f"begin with: format = {FORMAT}")
    top.check_format()
    top.only("board", "suite", "features", "memory", "cpus", *layer.KEYS)
    return top


def _features_of(top: Table, folder: Path) -> list[Feature]:
    if "features" not in top.values:
        return features.with_needs(feature for feature in features.ours() if feature.is_default)
    words = top.items("features", str, '["dbus", "web"]')
    return features.with_needs(features.find(word, folder, top.locate(word)) for word in words)


def _addition(folder: Path) -> Layer:
    settings = folder / "device.toml"
    return Layer(Kind.ADDITION, folder, Table.read(settings) if settings.exists() else None)
