"""`teacher=`: a player who is asked beside the learners, and says what it would have done."""

from dataclasses import replace

import numpy as np

from marl.algorithms.plugin import plugin_of
from marl.envs.actions import ActionCodec
from marl.envs.opponent import Opponent, Seat, Turn
from marl.envs.spec import GameSpec
from marl.errors import UserError, notice
from marl.models.spec import AgentSpaces, PolicySpec
from marl.players.trained import Trained
from marl.rollouts.stepper import GameStepper
from marl.run_spec import RunSpec


class Teacher:
    """Labels the moves of one policy's agents. It never plays: the states are the student's own.

    A label is each discrete option's probability, or a continuous action in the policy's units.
    """

    def __init__(
        self,
        run_spec: RunSpec,
        stepper: GameStepper,
        policy_spec: PolicySpec,
        rng: np.random.Generator,
    ) -> None:
        assert run_spec.teacher is not None
        self._name, self._stepper = run_spec.teacher.key, stepper
        self._width = policy_spec.action_width
        self._policy_spec = policy_spec
        self._own_view = _has_own_view(run_spec)
        game = _seen_by_teacher(run_spec.game.spec) if self._own_view else run_spec.game.spec
        self._players = {
            agent: run_spec.teacher.sit(Seat(game, agent, stepper.env.size, *rng.spawn(1)))
            for agent in policy_spec.agents
        }

    def __call__(self, agent: str, rows: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Labels [K, width] for the moves that `agent` has just chosen in these copies.

        `first` [K] marks the first move of a life.
        """
        stepper, env, player = self._stepper, self._stepper.env, self._players[agent]
        column, codec = env.spec.agents.index(agent), env.spec.action_codecs[agent]
        if first.any():
            player.reset(rows[first])
        if self._own_view:
            seen = env.teacher_observations(agent, rows)
        else:
            seen = env.observations[column][rows]
        if not np.isfinite(seen).all():
            raise UserError(f"{env.spec.name} showed the teacher NaN or infinity. Fix the game.")
        turn = replace(stepper.turn(column, rows), observations=seen)
        own = _label(player, turn, codec, self._policy_spec)
        if not np.isfinite(own).all() or (codec.choices and (own[~turn.legal] > 1e-6).any()):
            raise UserError(
                f"The teacher {self._name} chose an illegal action for {agent}. Choose another."
            )
        player.overrule(rows, stepper.actions[column][rows])
        labels = np.zeros((len(rows), self._width), np.float32)
        labels[:, : own.shape[1]] = own * turn.legal if codec.choices else own
        return labels


def check(run_spec: RunSpec) -> None:
    """Refuse a teacher who cannot play the learners' seats, or an algorithm that cannot imitate."""
    from marl.algorithms.ppo.learner import PPOLearner

    teacher, game = run_spec.teacher, run_spec.game.spec
    assert teacher is not None
    for part in run_spec.parts():
        if (load := plugin_of(part).learner) is None or not issubclass(load(), PPOLearner):
            raise UserError(
                f"{part.sampling.name} cannot learn from a teacher. "
                "Use algorithm=ippo, mappo or happo, or remove teacher."
            )
    if any(game.action_codecs[agent].mixed for agent in run_spec.learners):
        raise UserError(
            "A teacher cannot label actions that mix discrete and continuous parts. Remove teacher."
        )
    view = run_spec.config.imitation.view
    if view == "teacher" and not game.teacher_spaces:
        raise UserError(
            f"{game.name} has no view for a teacher. Give it teacher_observation_space() and "
            "teacher_observation(), or remove imitation.view."
        )
    if _has_own_view(run_spec):
        if view == "auto" and _fits(run_spec, game):
            notice(
                f"The teacher {teacher.key} fits both views of {game.name}, and is shown the "
                "game's teacher_observation. For the student's, add imitation.view=student."
            )
        game = _seen_by_teacher(game)
    for agent in run_spec.learners:
        teacher.sit(Seat(game, agent, 1, np.random.default_rng(0)))


def _has_own_view(run_spec: RunSpec) -> bool:
    view, game = run_spec.config.imitation.view, run_spec.game.spec
    if view != "auto":
        return view == "teacher"
    return bool(game.teacher_spaces) and _fits(run_spec, _seen_by_teacher(game))


def _fits(run_spec: RunSpec, game: GameSpec) -> bool:
    """Whether the teacher is a checkpoint that was trained on these spaces."""
    if not isinstance(run_spec.teacher, Trained):
        return False
    policies = run_spec.teacher.policies.values()
    known = [spaces for one in policies for spaces in one.policy_spec.agents.values()]
    return all(AgentSpaces.of(game, agent) in known for agent in run_spec.learners)


def _seen_by_teacher(game: GameSpec) -> GameSpec:
    return replace(game, observation_spaces=game.teacher_spaces)


def _label(player: Opponent, turn: Turn, codec: ActionCodec, student: PolicySpec) -> np.ndarray:
    """An illegal number as an action gives NaN."""
    if len(codec.choices) == 1 and (exact := player.probabilities(turn)) is not None:
        return exact
    actions = np.asarray(player.act(turn)).reshape(len(turn.rows), -1)
    if codec.choices:
        parts = [actions[:, [part]] == np.arange(size) for part, size in enumerate(codec.choices)]
        valid = np.all([part.any(axis=1) for part in parts], axis=0)
        return np.where(valid[:, None], np.concatenate(parts, axis=1), np.nan)
    return student.from_game(actions.clip(codec.low, codec.high), codec)
