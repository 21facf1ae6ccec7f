"""The named terms that a learner's loss is made of."""

from collections.abc import Mapping

from torch import Tensor

from marl.errors import UserError


def check_terms(terms: Mapping[str, Tensor], moves: int) -> None:
    """Refuse a term that would broadcast against the others."""
    for name, term in terms.items():
        if term.shape not in ((), (moves,)):
            raise UserError(
                f"The loss term {name!r} has the shape {list(term.shape)}. Give one number for "
                f"each of the {moves} moves, and sum or average any other axis."
            )
