"""The order in which init runs the script's commands (init/core/queue.c)."""

import re
from collections import deque
from collections.abc import Callable, Iterator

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
        self.triggered = {event for command in commands if (event := _raised_by(command))}
        # Actions from /system whose event was over before init read them; `commands` fills it.
        self.missed: list[Action] = []

    @property
    def raised(self) -> set[str]:
        """The events that can happen."""
        return {*BUILT_IN, SHUTDOWN, *self.triggered, *self._implied_stages}

    def commands(self, has_system: Callable[[], bool]) -> Iterator[Statement]:
        """`has_system` tells whether the commands so far have mounted /system."""
        pending: dict[str, list[Action]] = {}
        for action in filter(self._can_run, self._actions):
            pending.setdefault(action.event, []).append(action)
        queue, past, system_read = deque([*BUILT_IN, _AFTER_BUILT_INS]), set[str](), False
        while pending:
            # What no event reaches is still checked, as if it ran last.
            is_reached = bool(queue)
            event = queue.popleft() if is_reached else next(iter(pending))
            if event == _AFTER_BUILT_INS:
                queue += [*self._implied_stages, _PROPERTY_SWEEP]
            due = pending.pop(event, [])
            if not is_reached and event in past and event != _PROPERTY_SWEEP:
                self.missed += due
                continue
            if is_reached and not system_read and any(action.from_system for action in due):
                pending[event] = [action for action in due if action.from_system]
                due = [action for action in due if not action.from_system]
                past.add(event)
            for written in (command for action in due for command in action.commands):
                command = self.expanded(written)
                if raised := _raised_by(command):
                    queue.append(raised)
                yield command
                system_read = system_read or has_system()

    def expanded(self, command: Statement) -> Statement:
        """With the properties that the build fixes. A `$` that is left marks an unknown word."""

        def value(reference: re.Match[str]) -> str:
            return self._constants.get(reference[1], reference[0])

        words = tuple(_REFERENCE.sub(value, word) for word in command.words)
        return Statement(command.location, words)

    @property
    def _implied_stages(self) -> list[str]:
        early = (c for a in self._actions if not a.from_system for c in a.commands)
        own = set(map(_raised_by, early))
        return [] if "boot" in own else [stage for stage in STAGES if stage not in own]

    def _can_run(self, action: Action) -> bool:
        return all(
            value in ("*", self._constants.get(name, value))
            for name, value in action.conditions.items()
        )


def _raised_by(command: Statement) -> str | None:
    if command.keyword == "mount_all" and "--early" not in command.args:
        return "nonencrypted"
    return command.args[0] if command.keyword == "trigger" else None


def is_known(*words: str) -> bool:
    return not any("$" in word for word in words)
