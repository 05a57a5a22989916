"""The boot script with all that it imports, as values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from handset.host.errors import Diagnostic, Location

BOOT_SCRIPT = "/init.rc"


@dataclass(frozen=True)
class Statement:
    """A command or a service option."""

    location: Location
    words: tuple[str, ...]

    @property
    def keyword(self) -> str:
        return self.words[0]

    @property
    def args(self) -> tuple[str, ...]:
        return self.words[1:]


@dataclass(frozen=True)
class Action:
    location: Location
    event: str
    conditions: Mapping[str, str]
    commands: tuple[Statement, ...]


@dataclass(frozen=True)
class Service:
    location: Location
    name: str
    args: tuple[str, ...]
    valid: bool
    options: tuple[Statement, ...]

    @property
    def program(self) -> str:
        return self.args[0]

    def option(self, *keywords: str) -> Statement | None:
        """The last option with one of these keywords, which is the one that counts."""
        return next((o for o in reversed(self.options) if o.keyword in keywords), None)

    @property
    def context(self) -> Statement | None:
        return self.option("context", "seclabel")

    @classmethod
    def of_exec(cls, command: Statement) -> "Service | None":
        """`exec [CONTEXT [USER [GROUP...]]] -- PROGRAM...` is a service without a name."""
        at, args = command.location, command.args
        end = args.index("--") if "--" in args else -1
        if command.keyword not in ("exec", "exec_background") or not args[end + 1 :]:
            return None
        before = args[: max(end, 0)]
        given = (("context", *before[:1]), ("user", *before[1:2]), ("group", *before[2:]))
        options = tuple(Statement(at, words) for words in given if words[1:] not in ((), ("-",)))
        return cls(at, "", args[end + 1 :], True, options)

    def on_restart(self) -> Iterator[Statement]:
        return (Statement(o.location, o.args) for o in self.options if o.keyword == "onrestart")


@dataclass(frozen=True)
class Script:
    actions: tuple[Action, ...] = ()
    services: tuple[Service, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    constants: Mapping[str, str] = field(default_factory=dict)  # properties that the build fixes

    def commands(self, *keywords: str) -> Iterator[Statement]:
        for action in self.actions:
            yield from (c for c in action.commands if not keywords or c.keyword in keywords)

    def service(self, name: str) -> Service | None:
        return next((service for service in self.services if service.name == name), None)

    def programs(self) -> list[Service]:
        """All that init can start: the services, and each `exec`."""
        commands = [*self.commands(), *(c for s in self.services for c in s.on_restart())]
        return [*self.services, *filter(None, map(Service.of_exec, commands))]
