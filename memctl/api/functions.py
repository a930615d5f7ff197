"""Each command as a function: the method of `Memory`, on a workspace that is opened for that one call."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from memctl.api import Memory
from memctl.workspace.layout import Location

Arguments = ParamSpec("Arguments")
Report = TypeVar("Report", covariant=True)


class Function(Protocol[Arguments, Report]):
    """A method's arguments, with those of `Memory.open`. Typing has no way to add keywords to a signature."""

    @overload
    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Report: ...
    @overload
    def __call__(self, *args: Any, workspace: Location, dry_run: bool = False, **kwargs: Any) -> Report: ...
    @overload
    def __call__(self, *args: Any, dry_run: bool, **kwargs: Any) -> Report: ...


def _function(method: Callable[Concatenate[Memory, Arguments], Report]) -> Function[Arguments, Report]:
    @wraps(method)
    def function(*args: Any, workspace: Location = None, dry_run: bool = False, **kwargs: Any) -> Report:
        with Memory.open(workspace, dry_run=dry_run) as memory:
            return method(memory, *args, **kwargs)

    # For `help` and editors, which would otherwise show `self`, and not the two keywords.
    own, opening = inspect.signature(method), inspect.signature(function, follow_wrapped=False).parameters
    parameters = [*list(own.parameters.values())[1:], opening["workspace"], opening["dry_run"]]
    vars(function)["__signature__"] = own.replace(parameters=parameters)
    function.__module__, function.__qualname__ = __name__, method.__name__
    return cast(Function[Arguments, Report], function)


init = Memory.init
consolidate = _function(Memory.consolidate)
dream = _function(Memory.dream)
accept = _function(Memory.accept)
compact_history = _function(Memory.compact_history)
pack = _function(Memory.pack)
search = _function(Memory.search)
show = _function(Memory.show)
why = _function(Memory.why)
remember = _function(Memory.remember)
pin = _function(Memory.pin)
unpin = _function(Memory.unpin)
used = _function(Memory.used)
forget = _function(Memory.forget)
undo = _function(Memory.undo)
status = _function(Memory.status)
log = _function(Memory.log)
doctor = _function(Memory.doctor)
sync = _function(Memory.sync)
schedule = _function(Memory.schedule)
connect = _function(Memory.connect)
