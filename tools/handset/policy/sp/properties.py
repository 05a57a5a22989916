"""`allowprop`: a type for each prefix of property names that the domains treat alike."""

from collections.abc import Sequence

from handset.model.labels import with_type
from handset.policy.sp.model import Domain
from handset.policy.sp.output import Output

_CLASS = "property_service"
_DEFAULT = "*"


def add_properties(domains: Sequence[Domain], contexts: str, output: Output) -> str:
    """Returns property_contexts with the new labels."""
    rules = [(d.name, prefix, at) for d in domains for prefix, at in d.properties]
    lines = contexts.splitlines()
    entries = [words if len(words := line.partition("#")[0].split()) > 1 else [] for line in lines]
    labels = {words[0].removesuffix(_DEFAULT): words[1] for words in entries if words}
    changed = {}
    for name in sorted({*labels, *(prefix for _, prefix, _ in rules)}):
        setters = {domain: at for domain, prefix, at in rules if name.startswith(prefix)}
        known = max((prefix for prefix in labels if name.startswith(prefix)), key=len, default=None)
        if known is None:
            hint = f"give '{_DEFAULT}' a context in sepolicy/property_contexts"
            output.report(min(setters.values()), "error", f"{name} has no label", hint)
            continue
        origin = output.base.primary(labels[known])
        setters = {d: at for d, at in setters.items() if not output.base.granted(d, origin, _CLASS)}
        if setters:
            access = (_CLASS, frozenset(setters))
            own = output.carve(origin, access, f"{name}_prop", min(setters.values()))
            changed[name] = with_type(labels[known], own)
            for domain, at in setters.items():
                output.allow(at, domain, own, _CLASS, "set")
    kept = [
        line
        for line, words in zip(lines, entries, strict=True)
        if not words or words[0].removesuffix(_DEFAULT) not in changed
    ]
    return "".join(f"{line}\n" for line in [*kept, *map(" ".join, changed.items())])
