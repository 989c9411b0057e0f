"""The public interface, as the package itself declares it."""

import inspect

import rrfd


def public_names():
    """Every public object by its dotted name, with the members that rrfd defines in its classes."""
    found = {}

    def add(name, thing):
        found[name] = thing
        if inspect.ismodule(thing):
            for member in thing.__all__:
                add(f"{name}.{member}", getattr(thing, member))
        elif inspect.isclass(thing):
            for base in (base for base in thing.__mro__ if base.__module__.startswith("rrfd")):
                for member, value in vars(base).items():
                    is_code = inspect.isfunction(value) or isinstance(value, property | classmethod)
                    if is_code and not member.startswith("_"):
                        found[f"{name}.{member}"] = getattr(thing, member)

    for name in dir(rrfd):
        add(f"rrfd.{name}", getattr(rrfd, name))
    return found
