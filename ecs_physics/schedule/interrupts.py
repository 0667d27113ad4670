"""Holds Ctrl-C back while the engine is half-way through a change, and delivers it as soon as that is whole."""

import importlib
from collections.abc import Callable
from signal import SIGINT
from typing import Any

_signal: Any = importlib.import_module("_signal")  # `signal` spends 10 µs a step on turning handlers into enums


class Interrupts:
    """A context manager, which may be entered again after it was left."""

    def __init__(self) -> None:
        self._handler: Callable[..., object] | None = None
        self._held: tuple[Any, ...] = ()
        self._patient = True

    def __enter__(self) -> None:
        if callable(handler := _signal.getsignal(SIGINT)):
            self._handler = handler
            try:
                _signal.signal(SIGINT, self._on_signal)
            except ValueError:  # this is not the main thread, so no signal comes here
                self._handler = None

    def __exit__(self, *_: object) -> None:
        if handler := self._handler:
            if (present := _signal.signal(SIGINT, handler)) != self._on_signal:  # a user's system set its own
                _signal.signal(SIGINT, present)
            try:
                self.deliver()
            finally:
                self._handler = None

    def _on_signal(self, *arguments: Any) -> None:
        self._held = arguments
        if not self._patient:
            self.deliver()

    def deliver(self) -> None:
        if self._held and self._handler:
            held, self._held = self._held, ()
            self._handler(*held)

    def allowing(self, work: Callable[..., object], *arguments: Any) -> None:
        """Do something that may take long, and is safe to break off."""
        self._patient = False
        try:
            self.deliver()
            work(*arguments)
        finally:
            self._patient = True
