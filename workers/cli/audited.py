"""Puts every command on the audit record. One that is not known to only read is taken for a change."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from app.service.audit.witness import witness
from workers.cli.common import user

if TYPE_CHECKING:
    from app.service.runtime import Runtime

T = TypeVar("T")

# By a command's last word.
READING = {
    *("list", "show", "status", "tail", "offenders", "audit", "doctor"),
    *("predict", "evaluate", "accuracy", "outlook", "approaching", "branches", "origin-destination"),
    *("times", "route", "backtest", "match", "corridors", "search", "companions", "sightings"),
}
UNRECORDED = {"serve", "consume", "nightly", "demo", "restore"}  # a restore is recorded in what it restores
IN_BULK = ("rejects list", "audit")  # they show many plates, and are recorded without them

_learn: ContextVar[Callable[[object], None]] = ContextVar("learn", default=lambda _: None)


def shown(result: T) -> T:
    """Add the vehicles and trips in what a command prints to its record. Call it while the runtime is open."""
    _learn.get()(result)
    return result


def each_shown(results: Iterable[T]) -> Iterator[T]:
    return map(shown, results)


def audit_commands(group: typer.Typer, words: tuple[str, ...] = ()) -> None:
    for command in group.registered_commands:
        if command.callback:
            name = command.name or command.callback.__name__.replace("_", "-")
            if name not in UNRECORDED:
                command.callback = _audited(command.callback, " ".join((*words, name)))
    for inner in group.registered_groups:
        if inner.typer_instance:
            audit_commands(inner.typer_instance, (*words, inner.name) if isinstance(inner.name, str) else words)


def _audited(command: Callable[..., Any], action: str) -> Callable[..., Any]:
    @wraps(command)
    def audited(**given: Any) -> Any:
        record = _looking if action.split()[-1] in READING or given.get("dry_run") else _changing
        parameters = {name: value for name, value in given.items() if name != "json"}
        with _set(witness, lambda runtime: record(runtime, action, parameters)):
            return command(**given)

    return audited


@contextmanager
def _looking(runtime: "Runtime", action: str, parameters: dict[str, Any]) -> Iterator[None]:
    from app.service.audit import subjects, trail

    actor, unanswered = user(), set(subjects.asked_for(parameters) or [subjects.NOBODY] * (action in IN_BULK))

    def learn(result: object) -> None:
        named = subjects.distinct([*unanswered, *subjects.shown_in(result)])
        unanswered.clear()
        lookups.note(actor, None, action, list(named))

    with trail.recording(runtime) as lookups, _set(_learn, learn):
        try:
            yield
        finally:
            learn(None)


@contextmanager
def _changing(runtime: "Runtime", action: str, parameters: dict[str, Any]) -> Iterator[None]:
    from app.service.audit.trail import Actor, Change

    change = Change(runtime, Actor(user()), action, parameters)
    try:
        with _set(_learn, change.learn):
            yield
    except BaseException:
        change.end("failed")
        raise
    change.end("done")


@contextmanager
def _set(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
