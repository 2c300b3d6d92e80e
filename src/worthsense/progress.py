"""How long jobs report progress, without knowing who watches."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

_Item = TypeVar("_Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[_Item], what: str, total: int | None, /) -> Iterable[_Item]:
        """Passes the items on, and shows how many have gone by."""


def quietly(items: Iterable[_Item], _what: str, _total: int | None, /) -> Iterable[_Item]:
    return items
