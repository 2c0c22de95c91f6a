"""What a case reports. It is JSON, because each case runs in a process of its own."""

from typing import Any, TypeAlias

# Always "problems". Perhaps "gpu", "figures", "notes" and "table", whose first row is its heading.
Result: TypeAlias = dict[str, Any]

KERNEL_SECONDS = 10  # after which a kernel is taken to hang


def at_least(what: str, measured: float, least: float, style: str = "{:.3f}x") -> Result:
    target = f"at least {style.format(least)}"
    return {"what": what, "measured": style.format(measured), "target": target, "met": measured >= least}


def at_most(what: str, measured: float, most: float, style: str = "{:.3f}x") -> Result:
    target = f"at most {style.format(most)}"
    return {"what": what, "measured": style.format(measured), "target": target, "met": measured <= most}


def has_passed(result: Result) -> bool:
    return not result["problems"] and all(figure["met"] for figure in result.get("figures", ()))
