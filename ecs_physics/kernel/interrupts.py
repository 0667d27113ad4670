"""Holds Ctrl-C back while the engine is half-way through a change, and delivers it as soon as that is whole."""

import functools
import importlib
from collections.abc import Callable
from signal import SIGINT
from typing import Any, cast

from ecs_physics.kernel.decorators import F

_signal: Any = importlib.import_module("_signal")  # `signal` spends 10 µs a step on turning handlers into enums


class Interrupts:
    def __init__(self) -> None:
        self._handler: Callable[..., object] | None = None
        self._held: tuple[Any, ...] = ()
        self._patient = True

    def hold(self) -> None:
        """Until `release`. Holding again does nothing."""
        if not self._handler and callable(handler := _signal.getsignal(SIGINT)):
            try:
                _signal.signal(SIGINT, self._on_signal)
            except ValueError:  # this is not the main thread, so no signal comes here
                return
            self._handler = handler

    @property
    def pending(self) -> bool:
        return bool(self._held)

    def release(self) -> None:
        if handler := self._handler:
            self._handler = None
            try:
                if (present := _signal.signal(SIGINT, handler)) != self._on_signal:  # a user's system set its own
                    _signal.signal(SIGINT, present)
            finally:
                held, self._held = self._held, ()
            if held:
                handler(*held)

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


_held: dict[int, Any] = {}
_hold = _held.__setitem__  # as a handler, it keeps the frame under the signal's number


def uninterrupted(function: F) -> F:
    """For a short change that must be made wholly or not at all."""
    get_handler, set_handler, number = _signal.getsignal, _signal.signal, int(SIGINT)

    @functools.wraps(function)
    def whole(*arguments: Any, **keywords: Any) -> Any:
        handler = get_handler(number)
        if handler is _hold or not callable(handler):
            return function(*arguments, **keywords)
        try:
            try:
                set_handler(number, _hold)
            except ValueError:  # this is not the main thread, so no signal comes here
                handler = None
            return function(*arguments, **keywords)
        finally:
            if handler is not None:
                try:
                    if (present := set_handler(number, handler)) is not _hold:  # users' code set its own
                        set_handler(number, present)
                finally:
                    if _held:
                        handler(*_held.popitem())

    return cast(F, whole)
