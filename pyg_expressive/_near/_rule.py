from typing import NamedTuple

from pyg_expressive._graph import check_integer

HUGE = 2**62


class Nearness(NamedTuple):
    """What makes two nodes near, beside being listed as a pair.

    A path of at most ``radius`` arcs joins them, and no inner node of it is a hub: one with more
    than ``max_degree`` distinct neighbours.
    """

    radius: int
    max_degree: int | None = None

    @classmethod
    def of(cls, radius: int | None, max_degree: int | None = None) -> "Nearness | None":
        """Checks a user's options. ``None`` stands for all tuples."""
        if radius is None and max_degree is not None:
            raise ValueError("'max_degree' needs a 'radius': without one all nodes are near")
        cap = None if max_degree is None else check_integer("max_degree", max_degree, 1)
        return None if radius is None else cls(check_integer("radius", radius, 1), cap)

    @property
    def cap(self) -> int:
        """``max_degree`` for a kernel."""
        return min(self.max_degree or HUGE, HUGE)

    @property
    def num_hop_classes(self) -> int:
        """From 0 to the radius, and one more for a listed pair that is further."""
        return self.radius + 2

    def __str__(self) -> str:
        cap = "" if self.max_degree is None else f", max_degree={self.max_degree}"
        return f"radius={self.radius}{cap}"
