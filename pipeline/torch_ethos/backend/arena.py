"""Searches for the arena limit to give Vela.

A lower limit makes Vela run layers in stripes and buffer fewer weights. That often saves most of the SRAM for few
cycles, and sometimes saves cycles too, so the limit is found by trying.
"""

from __future__ import annotations

from collections.abc import Iterable

from torch_ethos.backend.vela import Compiled, largest_arena, run_vela
from torch_ethos.target import Target

GOALS = ("balanced", "speed", "memory")
_SLACK = {"balanced": 1.0125, "speed": 1.0}  # cycles allowed, over the fewest found
_NOT_WORTH_IT = 8 * 1024  # bytes that no board is short of
_ROUNDS = 2


class Search:
    """Tries the same limits on every machine, so that the result does not depend on the number of cores."""

    def __init__(self, tosa: bytes, target: Target) -> None:
        self.tosa, self.target = tosa, target
        self.tried: dict[int, Compiled] = {}

    def best(self, goal: str, most_ram: int | None = None, most_flash: int | None = None) -> Compiled:
        """Of the programs within the limits. If none is, the one that comes nearest."""
        largest = largest_arena(self.target)
        self._try([largest])
        roomy, ram = self.tried[largest], most_ram is not None
        if roomy.sram > _NOT_WORTH_IT or goal == "memory" or ram or most_flash is not None:
            self._try([1, max(roomy.sram // 2, 1)])
        if most_ram is not None and most_ram < _ram(self.tried[1]) and not self._fitting(most_ram, None):
            return self.tried[1]  # every search tries this one, so its size is sure to do
        if most_ram is not None:
            spare = most_ram - (roomy.blob.scratch_size if self.target.has_dedicated_sram else 0)
            self._try([min(max(spare, 1), largest)])
        for _ in range(_ROUNDS if len(self.tried) > 1 and goal != "memory" else 0):
            self._try(self._next_limits(self._choice(goal, most_ram, most_flash), most_ram))
        return self._choice(goal, most_ram, most_flash)

    def others(self, most_ram: int | None, most_flash: int | None) -> list[Compiled]:
        """Every schedule, for when the best is wrong: first those within the limits, and the faster first."""
        self._try([1, max(self.tried[largest_arena(self.target)].sram // 2, 1)])
        fitting = self._fitting(most_ram, most_flash)
        return sorted(self.tried.values(), key=lambda result: (result not in fitting, result.cycles))

    def _try(self, limits: Iterable[int]) -> None:
        limits = [limit for limit in dict.fromkeys(limits) if limit not in self.tried]
        self.tried.update(zip(limits, run_vela(self.tosa, self.target, limits), strict=True))

    def _fitting(self, most_ram: int | None, most_flash: int | None) -> list[Compiled]:
        fitting = [result for result in self.tried.values() if most_ram is None or _ram(result) <= most_ram]
        return [result for result in fitting if most_flash is None or result.blob.size <= most_flash]

    def _choice(self, goal: str, most_ram: int | None, most_flash: int | None) -> Compiled:
        if not (fitting := self._fitting(most_ram, most_flash)):
            return min(self._fitting(most_ram, None), key=lambda result: result.blob.size)
        if goal != "memory":
            most_cycles = min(result.cycles for result in fitting) * _SLACK[goal]
            fitting = [result for result in fitting if result.cycles <= most_cycles]
        return min(fitting, key=lambda result: (result.sram, result.cycles))

    def _next_limits(self, choice: Compiled, most_ram: int | None) -> list[int]:
        """Two limits in the gap below the choice or, under a budget, in the gap that it leaves unused."""
        if most_ram is not None:
            too_high = [
                limit for limit, result in self.tried.items() if _ram(result) > most_ram and limit > choice.sram
            ]
            low, high = choice.sram, min(*too_high, most_ram) if too_high else 0
        else:
            smaller = [max(limit, result.sram) for limit, result in self.tried.items() if result.sram < choice.sram]
            low, high = max((size for size in smaller if size < choice.sram), default=choice.sram), choice.sram
        if high < low * 1.1 or high - low < _NOT_WORTH_IT / 2 or not low:
            return []
        return [round(low * (high / low) ** (third / 3)) for third in (1, 2)]


def _ram(result: Compiled) -> int:
    return result.blob.scratch_size + result.fast_scratch
