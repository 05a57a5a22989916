"""The order in which init runs the script's commands (init/core/queue.c)."""

import re
from collections import deque
from collections.abc import Iterator

from handset.model.script import Action, Script, Statement

BUILT_IN = ("early-init", "init", "late-init")
# init raises these itself for a script that never triggers `boot`.
STAGES = ("early-fs", "fs", "post-fs", "post-fs-data", "early-boot", "boot")
SHUTDOWN = "shutdown"
_AFTER_BUILT_INS, _PROPERTY_SWEEP = "<built-ins done>", ""
_REFERENCE = re.compile(r"\$\{([\w.@-]+)(?::-[^}]*)?\}")


class Timeline:
    """Every action is played once. One with a condition is played unless that cannot hold."""

    def __init__(self, script: Script) -> None:
        self._actions, self._constants = script.actions, script.constants
        commands = [*script.commands(), *(c for s in script.services for c in s.on_restart())]
        self.triggered = {c.args[0] for c in commands if c.keyword == "trigger"}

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
                command = self.expanded(written)
                if command.keyword == "trigger":
                    queue.append(command.args[0])
                yield command

    def expanded(self, command: Statement) -> Statement:
        """With the properties that the build fixes. A `$` that is left marks an unknown word."""

        def value(reference: re.Match[str]) -> str:
            return self._constants.get(reference[1], reference[0])

        words = tuple(_REFERENCE.sub(value, word) for word in command.words)
        return Statement(command.location, words)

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
