"""The refusal of an agent that waits, where all were taken to move in every step."""

from marl.errors import UserError
from marl.rollouts.stepper import GameStepper


def require_no_waiting(stepper: GameStepper) -> None:
    """Unless its batch is turn-based, a waiting learner's move would be cut off or misplaced."""
    env = stepper.env
    if env.spec.turn_based or not (waiting := env.alive & ~env.acting).any():
        return
    waiting &= stepper.learning & ~env.done[:, None]
    if waiting.any():
        agent = env.spec.agents[waiting.any(axis=0).argmax()]
        fix = (
            "Observe it in every step and ignore its action, or use ippo with env.reward=own."
            if env.spec.may_wait
            else "Give GameSpec.of turn_based=True, or keep acting equal to alive."
        )
        raise UserError(
            f"{agent} sits out a step of {env.spec.name}, and this run needs agents that move "
            f"together. {fix}"
        )
