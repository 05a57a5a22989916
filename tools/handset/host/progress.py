"""Tells on standard error what is taking long. Quick steps say nothing."""

import itertools
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 3.0
REMINDER_SECONDS = 60.0
ERASE_LINE = "\r\033[K"

verbose = False
_steps: list[str] = []


def note(message: str) -> None:
    """One line for the user, clear of any animation."""
    erase = ERASE_LINE if sys.stderr.isatty() else ""
    print(erase + message, file=sys.stderr, flush=True)


def detail(message: str) -> None:
    if verbose:
        note(message)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Shows `title` while the block runs. Of nested steps, the innermost is shown."""
    detail(f"handset: {title}")
    done = threading.Event()
    show = _animate if sys.stderr.isatty() else _remind
    _steps.append(title)
    thread = threading.Thread(target=show, args=(title, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        _steps.remove(title)


@contextmanager
def paused() -> Iterator[None]:
    """Leaves the terminal to another program."""
    _steps.append("")
    try:
        yield
    finally:
        _steps.remove("")


def _clock(start: float) -> str:
    minutes, seconds = divmod(int(time.monotonic() - start), 60)
    return f"{minutes}:{seconds:02}"


def _animate(title: str, done: threading.Event) -> None:
    start = time.monotonic()
    for frame in itertools.cycle("|/-\\"):
        if done.wait(0.15):
            break
        if _steps[-1] == title:
            line = f"{frame} {title} {_clock(start)}"[: shutil.get_terminal_size().columns - 1]
            print(ERASE_LINE + line, end="", file=sys.stderr, flush=True)
    if time.monotonic() - start > QUIET_SECONDS:
        note(f"handset: {title} ({_clock(start)})")
    else:
        print(ERASE_LINE, end="", file=sys.stderr, flush=True)


def _remind(title: str, done: threading.Event) -> None:
    start = time.monotonic()
    pause = QUIET_SECONDS
    while not done.wait(pause):
        if _steps[-1] == title:
            note(f"handset: {title} ({_clock(start)})")
            pause = REMINDER_SECONDS
