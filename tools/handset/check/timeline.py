"""The order in which init runs the script's commands (init/core/queue.c)."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from handset.build import contents
from handset.build.product import Product
from handset.build.rc import Action, Statement
from handset.errors import Location

BUILT_IN = ("early-init", "init", "late-init")
# init raises these itself for a script that never triggers `boot`.
STAGES = ("early-fs", "fs", "post-fs", "post-fs-data", "early-boot", "boot")
SHUTDOWN = "shutdown"
_AFTER_BUILT_INS, _PROPERTY_SWEEP = "<built-ins done>", ""
_REFERENCE = re.compile(r"\$\{([\w.@-]+)(?::-[^}]*)?\}")


class Timeline:
    """Every action is played once. One with a condition is played unless that cannot hold."""

    def __init__(self, product: Product) -> None:
        self._actions = product.script.actions
        self._constants = contents.properties(product.options.variant)
        restarts = (
            o for s in product.script.services for o in s.options if o.keyword == "onrestart"
        )
        self.triggered = {command.args[0] for command in product.script.commands("trigger")}
        self.triggered |= {option.args[1] for option in restarts if option.args[0] == "trigger"}

    @property
    def raised(self) -> set[str]:
        """The events that can happen."""
        return {*BUILT_IN, SHUTDOWN, *self.triggered, *self._implied_stages}

    def commands(self) -> Iterator[Statement]:
        pending = [action for action in self._actions if self._can_run(action)]
        queue = deque([*BUILT_IN, _AFTER_BUILT_INS])
        while pending:
            # What no event reaches is still checked, as if it ran last.
            event = queue.popleft() if queue else pending[0].event
            if event == _AFTER_BUILT_INS:
                queue += [*self._implied_stages, _PROPERTY_SWEEP]
            due = [action for action in pending if action.event == event]
            pending = [action for action in pending if action.event != event]
            for written in (command for action in due for command in action.commands):
                command = self.expanded(written.location, written.words)
                if command.keyword == "trigger":
                    queue.append(command.args[0])
                yield command

    def expanded(self, location: Location, words: Iterable[str]) -> Statement:
        """With the properties that the build fixes. A `$` that is left marks an unknown word."""

        def value(reference: re.Match[str]) -> str:
            return self._constants.get(reference[1], reference[0])

        return Statement(location, tuple(_REFERENCE.sub(value, word) for word in words))

    @property
    def _implied_stages(self) -> list[str]:
        return [] if "boot" in self.triggered else [s for s in STAGES if s not in self.triggered]

    def _can_run(self, action: Action) -> bool:
        return all(
            value in ("*", self._constants.get(name, value))
            for name, value in action.conditions.items()
        )


def is_known(*words: str) -> bool:
    return not any("$" in word for word in words)
