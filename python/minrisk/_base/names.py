"""The names of classes and actions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, KeysView, Mapping, Set
from typing import Any

import numpy as np

from .errors import InputError
from .scalars import as_count

Names = tuple[Any, ...]


Labels = int | Iterable[Any] | Mapping[int, Any]


def read_labels(
    labels: object, argument: str = "labels", distinct: bool = True
) -> tuple[int, Names | None]:
    """The number of labels, and their names unless only a count was given."""
    if hasattr(labels, "tolist"):
        labels = labels.tolist()
    elif hasattr(labels, "to_pylist"):
        labels = labels.to_pylist()
    elif hasattr(labels, "__array__"):
        labels = np.asarray(labels).tolist()
    if isinstance(labels, int):
        return as_count(labels, argument, least=1), None
    if isinstance(labels, KeysView):
        labels = list(labels)
    if isinstance(labels, Mapping):
        # JSON turns the keys of an id2label into text.
        by_key = {str(key): name for key, name in labels.items()}
        if by_key.keys() != {str(index) for index in range(len(labels))}:
            raise InputError.about(
                argument,
                f"has keys {show(labels)}; a mapping goes from the indices 0 to "
                f"{len(labels) - 1} to names, as id2label does",
            )
        labels = [by_key[str(index)] for index in range(len(labels))]
    if isinstance(labels, str | bytes | Set) or not isinstance(labels, Iterable):
        raise InputError.about(
            argument, f"is {labels!r}; pass a count, a list of names or an {{index: name}} mapping"
        )
    names = tuple(map(plain_name, labels))
    if not names or not is_name(names):
        raise InputError.about(argument, f"is {show(names)}; pass one name for each label")
    if distinct and len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise InputError.about(argument, f"has {name!r} more than once; make the names distinct")
    return len(names), names


def plain_name(name: Any) -> Any:
    """`name` without the scalars of numpy or Arrow, whose pickles depend on their versions."""
    if type(name) in (str, int):
        return name
    if type(name) is tuple:
        return tuple(map(plain_name, name))
    if hasattr(name, "as_py"):
        return name.as_py()
    return name.item() if getattr(name, "shape", None) == () else name


def is_name(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def show(names: Iterable[Any], most: int = 12) -> str:
    listed = list(names)
    return repr(listed) if len(listed) <= most else f"{repr(listed[:most])[:-1]}, ...]"
