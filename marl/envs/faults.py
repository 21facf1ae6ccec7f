"""What can be wrong with a game. Training and `marl check` report the same findings."""

from dataclasses import dataclass
from typing import Literal

from marl.errors import UserError, notice


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. Training refuses what has failed, and goes on after a warning."""

    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str = ""


class Breach(UserError):
    """A fault for which a game is refused."""

    def __init__(self, check: str, problem: str, fix: str) -> None:
        super().__init__(check, problem, fix)
        self.finding = Finding(check, "failed", problem, fix)

    def __str__(self) -> str:
        return f"{self.finding.detail} {self.finding.fix}"


class Faults:
    """The reporter of one game's faults, which gives each kind of warning once.

    Attributes:
        tolerant: The game is that of a run from before these checks, which must go on working:
            what can be played at all is only warned of.
        warnings: Those given so far.
    """

    def __init__(self, tolerant: bool = False) -> None:
        self.tolerant = tolerant
        self.warnings: dict[str, Finding] = {}

    def warn(self, check: str, problem: str, fix: str) -> None:
        if fix not in self.warnings:
            self.warnings[fix] = Finding(check, "warning", problem, fix)
            notice(f"{problem} {fix}")

    def refuse(self, check: str, problem: str, fix: str) -> None:
        """For a fault with which the game can be played, but not rightly learned."""
        if not self.tolerant:
            raise Breach(check, problem, fix)
        self.warn(check, problem, fix)
