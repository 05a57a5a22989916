"""QEMU's control channel, QMP."""

import itertools
import json
import socket
from collections import Counter
from typing import Any

PATIENCE_SECONDS = 60


class Monitor:
    """Its methods raise OSError if QEMU is gone, or refuses."""

    def __init__(self, channel: socket.socket) -> None:
        channel.settimeout(PATIENCE_SECONDS)
        self._channel = channel
        self._replies = channel.makefile()
        self.events: Counter[str] = Counter()  # that came before the last answer, by name
        self._numbers = itertools.count()

    def close(self) -> None:
        self._replies.close()

    def ask(self, command: str, arguments: dict[str, str]) -> Any:
        number = next(self._numbers)
        greeting = [] if number else [{"execute": "qmp_capabilities"}]
        request = {"execute": command, "arguments": arguments, "id": number}
        self._channel.sendall("".join(map(json.dumps, [*greeting, request])).encode())
        reply: dict[str, Any] = {}
        for reply in map(json.loads, self._replies):
            if reply.get("id") == number:
                break
            self.events[reply.get("event", "")] += 1
        if reply.get("id") != number or "return" not in reply:
            raise OSError(f"QEMU did not carry out {command}")
        return reply["return"]
