"""Searches for the arena limit to give Vela.

A lower limit makes Vela run layers in stripes and buffer fewer weights. That often saves most of the SRAM for few
cycles, and sometimes saves cycles too, so the limit is found by trying.
"""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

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

    def best(self, goal: str, most_bytes: int | None = None) -> Compiled:
        """With `most_bytes`, of the programs that fit. If none does, the smallest."""
        largest = largest_arena(self.target)
        self._try([largest])
        if self.tried[largest].sram > _NOT_WORTH_IT or goal == "memory" or most_bytes is not None:
            self._try([1, min(most_bytes or self.tried[largest].sram // 2, largest)])
            for _ in range(0 if goal == "memory" else _ROUNDS):
                self._try(self._next_limits(self._choice(goal, most_bytes), most_bytes))
        return self._choice(goal, most_bytes)

    def _try(self, limits: Iterable[int]) -> None:
        limits = [limit for limit in dict.fromkeys(limits) if limit not in self.tried]
        with ThreadPoolExecutor(2) as pool:
            self.tried.update(zip(limits, pool.map(lambda n: run_vela(self.tosa, self.target, n), limits), strict=True))

    def _choice(self, goal: str, most_bytes: int | None) -> Compiled:
        fitting = [result for result in self.tried.values() if most_bytes is None or result.sram <= most_bytes]
        if fitting and goal != "memory":
            most_cycles = min(result.cycles for result in fitting) * _SLACK[goal]
            fitting = [result for result in fitting if result.cycles <= most_cycles]
        return min(fitting or self.tried.values(), key=lambda result: (result.sram, result.cycles))

    def _next_limits(self, choice: Compiled, most_bytes: int | None) -> list[int]:
        """Two limits in the gap below the choice or, under a budget, in the gap that it leaves unused."""
        if most_bytes is not None:
            too_high = min((limit for limit, result in self.tried.items() if result.sram > most_bytes), default=0)
            low, high = choice.sram, too_high if too_high <= most_bytes else 0
        else:
            smaller = [max(limit, result.sram) for limit, result in self.tried.items() if result.sram < choice.sram]
            low, high = max((size for size in smaller if size < choice.sram), default=choice.sram), choice.sram
        if high < low * 1.1 or high - low < _NOT_WORTH_IT / 2:
            return []
        return [round(low * (high / low) ** (third / 3)) for third in (1, 2)]
