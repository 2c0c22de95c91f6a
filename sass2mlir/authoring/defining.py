"""`kernel_pass`: a function becomes a pass. Importing this module does not import MLIR."""

import contextlib
import dataclasses
import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, Literal, Self, TypeAlias, overload

from sass2mlir.authoring.faults import account_of
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.ir.passes import Pass, PassResult, option
from sass2mlir.kernel.numerics import Grant

if TYPE_CHECKING:
    from sass2mlir.authoring.views import Kernel
    from sass2mlir.ir.routine import Routine

_Function: TypeAlias = "Callable[Concatenate[Kernel, ...], object]"
_Policy: TypeAlias = Literal["contract", "ftz"]
_OPTION_TYPES = (bool, int, float, str)


@dataclass(frozen=True)
class KernelPass(Pass):
    """What `kernel_pass` makes. Calling it with options gives the same pass with those set."""

    _function: ClassVar[_Function]

    def __call__(self, **options: bool | int | float | str) -> Self:
        wanted = {each.name: type(each.default) for each in dataclasses.fields(self)}
        for key, value in options.items():
            if key not in wanted:
                raise TypeError(
                    f"pass {self.name} has no option '{key}': it has {', '.join(wanted) or 'none'}"
                )
            if type(value) is not wanted[key] and (type(value), wanted[key]) != (int, float):
                raise TypeError(
                    f"option '{key}' of pass {self.name} is a {wanted[key].__name__}, not {value!r}"
                )
        return dataclasses.replace(self, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker has neither our plug-ins' modules nor, perhaps, their files."""
        from sass2mlir.authoring.plugins import origin_of, restored

        return restored, (origin_of(type(self).__module__), self.name, dataclasses.asdict(self))

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.authoring.editing import Editor
        from sass2mlir.authoring.views import Kernel

        kernel = Kernel(routine.name, lambda: routine, editor := Editor(routine))
        try:
            with contextlib.redirect_stdout(sys.stderr):  # the command's own output may be JSON
                returned = type(self)._function(kernel, **dataclasses.asdict(self))
            if inspect.isgenerator(returned) or inspect.iscoroutine(returned):
                raise TypeError("a pass makes its edits when it is called, and yields nothing")
        except BadInputError as error:
            raise BadInputError(f"{self.name}: {error}") from error
        except (Exception, SystemExit) as error:
            raise RefusalError(f"it raised {account_of(error)}") from error
        finally:
            kernel._editor = None
        return editor.result


@overload
def kernel_pass(function: _Function, /) -> KernelPass: ...
@overload
def kernel_pass(
    *, name: str | None = None, needs: _Policy | None = None
) -> Callable[[_Function], KernelPass]: ...
def kernel_pass(
    function: "_Function | None" = None, /, *, name: str | None = None, needs: _Policy | None = None
) -> KernelPass | Callable[[_Function], KernelPass]:
    """Make a pass of a function that edits a `Kernel`. Every contract then judges what it leaves.

    Its other parameters are the options, and need defaults. Its docstring is the help. `name` is by default
    the function's, with dashes. `needs` is the numerical policy without which it must not run.
    """
    if function is None:
        return lambda function: _pass_of(function, name, needs)
    return _pass_of(function, name, needs)


def _pass_of(function: _Function, name: str | None, needs: _Policy | None) -> KernelPass:
    if not inspect.isfunction(function):
        raise TypeError(f"@kernel_pass takes a plain function, or name=... and needs=..., not {function!r}")
    if not re.fullmatch(r"[\w-]+", name := name or function.__name__.replace("_", "-"), re.ASCII):
        raise ValueError(f"a pass cannot be named {name!r}: give name=, of letters, digits and dashes")
    if needs not in (None, Grant.CONTRACT, Grant.FTZ):
        raise ValueError(f"a pass may need 'contract' or 'ftz', not {needs!r}")
    if not (parameters := list(inspect.signature(function).parameters.values())):
        raise TypeError(f"{function.__name__} must take the kernel")
    for each in parameters[1:]:
        if type(each.default) not in _OPTION_TYPES:
            raise TypeError(
                f"the option `{each.name}` needs a default that is a bool, an int, a float or a str"
            )
        if each.name in ("name", *dir(KernelPass)):
            raise TypeError(f"an option cannot be named `{each.name}`")
    fields = [(each.name, type(each.default), option(each.default, "")) for each in parameters[1:]]
    kind = dataclasses.make_dataclass(
        function.__name__,
        fields,
        bases=(KernelPass,),
        namespace={"name": name, "needs": needs and Grant(needs), "_function": function},
        frozen=True,
    )
    kind.__module__, kind.__doc__ = function.__module__, function.__doc__ or "It has no docstring."
    made: KernelPass = kind()
    return made
