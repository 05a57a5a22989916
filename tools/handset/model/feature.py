"""Features: the optional parts of a device, each in a folder of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from handset.host import paths
from handset.host.errors import Location, source_error
from handset.model import layer
from handset.model.layer import Kind, Layer, Shelf

OURS = Shelf(Kind.FEATURE, paths.PRODUCT / "device/features")
# What lets the host run commands in the guest.
AGENT = "agent"


@dataclass(frozen=True)
class Feature:
    layer: Layer
    summary: str
    is_default: bool  # a device.toml without `features` has it
    needs: dict[str, Location]

    @property
    def name(self) -> str:
        return self.layer.folder.name


def find(word: str, beside: Path = OURS.folder, named_at: Location | None = None) -> Feature:
    found = OURS.find(word, beside, named_at)
    assert found.settings
    top = found.settings
    top.only("summary", "default", "needs", *layer.KEYS)
    return Feature(
        found,
        top.get("summary", str, "", "a line of text"),
        top.get("default", bool, False, "true or false"),
        {name: top.locate(name) for name in top.items("needs", str, '["dbus"]')},
    )


def ours() -> list[Feature]:
    return [find(name) for name in OURS.names()]


def with_needs(wanted: Iterable[Feature]) -> list[Feature]:
    """In the order given, but each after all that it needs."""
    listed = list(wanted)
    by_name = {feature.name: feature for feature in listed}
    ordered: dict[str, Feature] = {}

    def needs_of(feature: Feature) -> Iterator[tuple[Feature, Location]]:
        folder = feature.layer.folder
        for word, at in feature.needs.items():
            yield by_name.get(word) or find(word, folder if "/" in word else folder.parent, at), at

    def visit(feature: Feature, chain: list[str]) -> None:
        if feature.name not in ordered:
            for needed, at in needs_of(feature):
                if needed.name in chain:
                    circle = " needs ".join([*chain[chain.index(needed.name) :], needed.name])
                    raise source_error(at, f"features need each other in a circle: {circle}")
                visit(needed, [*chain, needed.name])
        first = ordered.setdefault(feature.name, feature).layer.folder
        if first != feature.layer.folder:
            at = Location(feature.layer.folder / OURS.file_name)
            message = f"the device has another feature of this name, in {Location(first)}"
            raise source_error(at, message, "rename one of the two folders")

    for feature in listed:
        visit(feature, [feature.name])
    return list(ordered.values())
