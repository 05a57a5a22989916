"""What each daemon gains on a kernel without path labels, where a mount has one type."""

import functools
from collections.abc import Iterator

from handset.explain import formatting
from handset.explain.formatting import Row
from handset.explain.label_index import LabelIndex
from handset.explain.show import FILE_VERBS, may
from handset.policy.blueprint import Blueprint
from handset.selinux.query import Policy


def extra_reach(blueprint: Blueprint) -> str:
    """Empty if nothing is merged."""
    merge = blueprint.policy.merge
    if merge is None or not merge.generic:
        return ""
    written, loaded = LabelIndex(blueprint, as_written=True), Policy(blueprint.policy.binary)
    confined = written.policy.expand("domain") - written.policy.expand("init_domain") - {"kernel_t"}
    gains = {name: dict(_gains(written, loaded, merge.generic, name)) for name in sorted(confined)}
    # What every domain ends up with is said once.
    gained = {key for found in gains.values() for key, spans in found.items() if spans}
    common = sorted(key for key in gained if all(key in found for found in gains.values()))
    sections = {"every domain": [(verb, [f"all of {point}"]) for verb, point in common]}
    for name, found in gains.items():
        sections[name] = [(key[0], spans) for key, spans in found.items() if key not in common]

    points = formatting.listed(sorted(merge.generic, reverse=True))
    lines = [f"This kernel has one label each for {points}. Beyond the policy as written:"]
    for title, rows in sections.items():
        if body := formatting.rows(_by_label(rows)):
            lines += ["", f"{title} can also", *body]
    # init still finds its transitions, through file_contexts.
    lost = [
        (t.source, [f"{path} does not enter {t.result}" for path in written.paths_of(t.target)])
        for t in merge.dropped
        if t.source in confined
    ]
    if body := formatting.rows(lost):
        lines += ["", "These transitions no longer happen", *body]
    return "\n".join(lines)


def _gains(
    written: LabelIndex, loaded: Policy, generic: dict[str, str], domain: str
) -> Iterator[tuple[tuple[str, str], list[str]]]:
    """For each verb and mount point that the domain ends up with, the paths that are new."""
    before = functools.cache(functools.partial(written.policy.allowed, domain))
    after = functools.cache(functools.partial(loaded.allowed, domain))
    for point, label in sorted(generic.items()):
        for verb, (cls, wanted, _) in FILE_VERBS.items():
            if not may(after, verb)(label):
                continue
            had = wanted | {"write"} if verb == "append to" else wanted
            closed = {p.type for p in written.places if not before(p.type, cls) & had}
            spans = written.spans(cls, closed.__contains__, within=point)
            yield (verb, point), list(map(str, spans))


def _by_label(rows: list[Row]) -> list[Row]:
    """Verbs that reach the same paths share a row."""
    paths = {
        verb: [p for label, items in rows if label == verb for p in items] for verb in FILE_VERBS
    }
    verbs: dict[tuple[str, ...], list[str]] = {}
    for verb, items in paths.items():
        verbs.setdefault(tuple(items), []).append(verb)
    return [(", ".join(names), formatting.joined(items)) for items, names in verbs.items()]
