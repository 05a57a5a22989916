"""Lays as few rules over the base file_contexts as give each cell its type."""

from collections import Counter
from dataclasses import replace

from handset.model.labels import Labels, Rule, Scope, with_type
from handset.policy.sp.paths import PathTypes
from handset.policy.sp.regions import Cell, Contexts, Node, Regions, inherited, overlaid
from handset.policy.sp.vocabulary import KINDS


def relabel(regions: Regions, types: PathTypes) -> Labels:
    added: list[Rule] = []
    none: Contexts = dict.fromkeys(KINDS)
    pending = [(regions.root, none, none, regions.labels.rules[0].location)]
    while pending:
        node, own, tree, at = pending.pop()
        at = min((cause for cell in node.cells() for cause in cell.causes()), default=at)
        rules, suffixes = list(node.labels), {}
        for scope in (Scope.TREE, Scope.CHILDREN, Scope.EXACT) if node.mount.per_file else ():
            above = own if scope is Scope.EXACT else tree
            above = above if scope is Scope.TREE else overlaid(above, rules, Scope.TREE)
            for kind, context in _corrections(node, scope, overlaid(above, rules, scope), types):
                if kind is None:
                    rules = [rule for rule in rules if rule.scope is not scope]
                rules.append(Rule(node.path, scope, kind, context, at))
                added.append(rules[-1])
        for rule, slot in node.suffixes.items() if node.mount.per_file else ():
            for cell in slot.values():
                if not types.serves(rule.context, cell, node):
                    suffixes[rule, cell.kind] = _context(cell)
                    added.append(replace(rule, kind=cell.kind, context=_context(cell)))
        tree = overlaid(tree, rules, Scope.TREE)
        given = (overlaid(tree, rules, Scope.CHILDREN), tree)
        for _, child in sorted(node.children.items(), reverse=True):
            pending.append((child, *inherited(child, node, given, suffixes), at))
    return regions.labels.extended(added)


def _corrections(
    node: Node, scope: Scope, current: Contexts, types: PathTypes
) -> list[tuple[str | None, str | None]]:
    """Kinds and their contexts, for a slot that would otherwise have the `current` ones."""
    slot = node.slots[scope]

    def wrong(contexts: Contexts) -> list[Cell]:
        return [cell for kind, cell in slot.items() if not types.serves(contexts[kind], cell, node)]

    cells = wrong(current)
    if len(cells) > 1:
        common = Counter(map(_context, cells)).most_common(1)[0][0]
        if not wrong(dict.fromkeys(KINDS, common)):
            return [(None, common)]
    return [(cell.kind, _context(cell)) for cell in cells]


def _context(cell: Cell) -> str | None:
    return cell.context and with_type(cell.context, cell.type)
