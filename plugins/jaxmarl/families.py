"""What differs between JaxMARL's games: teams, masks, time limits, metrics and pictures."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from marl_plugins.sketch import Sketch
from marl_plugins.teams import apart, by_side

Teams = dict[str, list[str]]


class Family:
    """One of the package's envs. All but `teams` and `draw` is traced by JAX, for one copy."""

    render_fps = 10

    def __init__(self, env: Any) -> None:
        self.env, self.agents = env, list(env.agents)

    def name_of(self, agent: Any) -> str:
        return f"agent_{agent}" if str(agent).isdigit() else agent

    def teams(self, names: Sequence[str]) -> Teams:
        return {"agent": list(names)}

    def step(self, key: jax.Array, state: Any, actions: list[Any]) -> Any:
        return self.env.step_env(key, state, dict(zip(self.agents, actions, strict=True)))

    def observations(self, seen: Any) -> list[jax.Array]:
        return [seen[agent] for agent in self.agents]

    def masks(self, state: Any) -> Any:
        """Each agent's legal actions by its name, or None if all are."""
        return None

    def world(self, seen: Any) -> jax.Array:
        """The global state. With none, a central critic sees all the observations."""
        return jnp.zeros(0)

    def timed_out(self, state: Any) -> Any:
        """Whether an episode that ends in this state was cut short by the time limit."""
        return True

    def metrics(self, state: Any) -> dict[str, Any]:
        return {}

    def draw(self, state: Any) -> np.ndarray:
        raise NotImplementedError

    def view(self, seen: Any, state: Any) -> tuple[list[Any], list[Any] | None, Any]:
        masks = self.masks(state)
        legal = None if masks is None else [masks[agent] > 0 for agent in self.agents]
        return self.observations(seen), legal, self.world(seen)


class Smax(Family):
    """Allies against the scripted enemy."""

    def teams(self, names: Sequence[str]) -> Teams:
        return by_side(names)

    def masks(self, state: Any) -> Any:
        return self.env.get_avail_actions(state) if self.env.action_type == "discrete" else None

    def world(self, seen: Any) -> jax.Array:
        return seen["world_state"]

    def timed_out(self, state: Any) -> Any:
        allies, enemies = self._standing(state)
        return allies & enemies

    def metrics(self, state: Any) -> dict[str, Any]:
        allies, enemies = self._standing(state)
        return {"win_rate": allies & ~enemies}

    def draw(self, state: Any) -> np.ndarray:
        env, units = self.env, getattr(state, "state", state)
        sketch = Sketch(env.map_width, env.map_height)
        radii, healths = np.asarray(env.unit_type_radiuses), np.asarray(env.unit_type_health)
        for unit in np.flatnonzero(units.unit_alive).tolist():
            (x, y), kind = units.unit_positions[unit], units.unit_types[unit]
            colour = "steelblue" if unit < env.num_allies else "firebrick"
            sketch.disc(x, y, 1.5 * radii[kind], colour, env.unit_type_shorthands[kind])
            health = 1.6 * units.unit_health[unit] / healths[kind]
            sketch.line([(x - 0.8, y - 1.1), (x - 0.8 + health, y - 1.1)], "seagreen", 3)
        return sketch.pixels()

    def _standing(self, state: Any) -> tuple[Any, Any]:
        alive = getattr(state, "state", state).unit_alive
        return alive[: self.env.num_allies].any(), alive[self.env.num_allies :].any()


class SmaxDuel(Smax):
    """Both sides are agents. Only a side that outlives the other wins, whatever it was paid."""

    def metrics(self, state: Any) -> dict[str, Any]:
        allies, enemies = self._standing(state)
        won = {"ally": allies & ~enemies, "enemy": enemies & ~allies}
        return {f"score/{agent}": won[agent.partition("_")[0]] for agent in self.agents}


class Overcooked(Family):
    # Any faster, and one tap of a person's would both pick a thing up and put it down.
    render_fps = 6

    def draw(self, state: Any) -> np.ndarray:
        from jaxmarl.viz.overcooked_visualizer import OvercookedVisualizer

        margin = self.env.agent_view_size - 1
        kitchen = state.maze_map[margin:-margin, margin:-margin]
        return OvercookedVisualizer._render_grid(
            kitchen, 48, agent_dir_idx=state.agent_dir_idx, agent_inv=state.agent_inv
        )


class OvercookedV2(Family):
    render_fps = Overcooked.render_fps

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        from jaxmarl.viz.overcooked_v2_visualizer import OvercookedV2Visualizer

        self._visualizer = OvercookedV2Visualizer()

    def draw(self, state: Any) -> np.ndarray:
        return np.asarray(self._visualizer._render_state(state, self.env.agent_view_size))


class Particles(Family):
    def teams(self, names: Sequence[str]) -> Teams:
        return by_side(names)

    def draw(self, state: Any) -> np.ndarray:
        reach = max(1.2, float(np.abs(state.p_pos).max()))
        sketch = Sketch(2 * reach, 2 * reach, -reach, -reach)
        bodies = zip(state.p_pos, np.asarray(self.env.rad), self.env.colour, strict=False)
        for (x, y), radius, colour in reversed(list(bodies)):
            sketch.disc(x, -y, radius, tuple(map(int, colour)))
        return sketch.pixels()


class Facmac(Particles):
    """The prey is scripted, and the package ignores the actions that it asks for it."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.agents = list(env.adversaries)

    def step(self, key: jax.Array, state: Any, actions: list[Any]) -> Any:
        idle = dict.fromkeys(self.env.good_agents, jnp.zeros_like(actions[0]))
        return self.env.step_env(key, state, idle | dict(zip(self.agents, actions, strict=True)))


class Hanabi(Family):
    """Everyone acts in each step, and those who are not on turn can only pass."""

    def masks(self, state: Any) -> Any:
        return self.env.get_legal_moves(state)

    def timed_out(self, state: Any) -> Any:
        return False

    def draw(self, state: Any) -> np.ndarray:
        colours = ("firebrick", "goldenrod", "seagreen", "gray", "steelblue")
        sketch = Sketch(7, len(state.player_hands) + 2)
        for colour, played in enumerate(state.fireworks.sum(axis=1)):
            sketch.disc(colour + 0.5, 0.5, 0.4, colours[colour % 5], int(played))
        sketch.disc(6.5, 0.5, 0.4, "black", int(state.life_tokens.sum()))
        sketch.disc(6.5, 1.5, 0.4, "slateblue", int(state.info_tokens.sum()))
        for seat, place, colour, rank in np.argwhere(state.player_hands).tolist():
            sketch.square(place + 0.5, seat + 2.5, 0.4, colours[colour % 5], rank + 1)
        return sketch.pixels()


class SwitchRiddle(Family):
    def timed_out(self, state: Any) -> Any:
        # Its deadline is one of the riddle's rules.
        return False

    def draw(self, state: Any) -> np.ndarray:
        sketch = Sketch(len(self.agents), 2)
        sketch.disc(len(self.agents) / 2, 0.5, 0.3, "gold" if state.bulb_state else "dimgray")
        for who, has_been in enumerate(state.has_been):
            y = 1.2 if who == state.agent_in_room else 1.6
            sketch.square(who + 0.5, y, 0.3, "seagreen" if has_been else "steelblue", who)
        return sketch.pixels()


class Repeated(Family):
    """A set number of games in a row, each agent for itself.

    A game's last step shows the start of the next, even when none follows. The true last state is
    lost, so there is nothing to bootstrap from, and the end is a termination.
    """

    def teams(self, names: Sequence[str]) -> Teams:
        return apart(names)

    def timed_out(self, state: Any) -> Any:
        return False


class CoinGame(Repeated):
    def draw(self, state: Any) -> np.ndarray:
        sketch = Sketch.of_grid(3, 3)
        for side, colour, shift in ("red", "firebrick", 0.3), ("blue", "steelblue", 0.7):
            x, y = getattr(state, f"{side}_pos")
            sketch.square(x + shift, y + 0.35, 0.18, colour)
            x, y = getattr(state, f"{side}_coin_pos")
            sketch.disc(x + shift, y + 0.75, 0.12, colour)
        return sketch.pixels()


class Storm(Repeated):
    """Its three versions give their observations in three layouts, and take lists of actions."""

    def step(self, key: jax.Array, state: Any, actions: list[Any]) -> Any:
        seen, state, rewards, dones, _ = self.env.step_env(key, state, tuple(actions))
        return seen, state, dict(zip(self.agents, rewards, strict=True)), dones, {}

    def observations(self, seen: Any) -> list[jax.Array]:
        if isinstance(seen, tuple):
            parts = [(one["observation"], one["inventory"]) for one in seen]
        elif isinstance(seen, dict):
            parts = list(zip(seen["observations"], seen["inventory"].T, strict=True))
        else:
            return list(seen)
        return [jnp.concatenate([grid.ravel(), held.ravel()]) for grid, held in parts]

    def draw(self, state: Any) -> np.ndarray:
        return np.asarray(self.env.render(jax.tree.map(jnp.asarray, state)))


class Navigation(Family):
    def timed_out(self, state: Any) -> Any:
        return (state.step >= self.env.max_steps) & ~(state.goal_reached | state.move_term).all()

    def metrics(self, state: Any) -> dict[str, Any]:
        # An evaporating robot's arrival shows for one step only.
        return {} if self.env.evaporating else {"success_rate": state.goal_reached.mean()}

    def draw(self, state: Any) -> np.ndarray:
        sketch = Sketch.of_grid(*state.map_data.shape)
        for y, x in np.argwhere(state.map_data).tolist():
            sketch.square(x + 0.5, y + 0.5, 0.5, "dimgray")
        for who, (place, goal) in enumerate(zip(state.pos, state.goal, strict=True)):
            sketch.square(goal[0], goal[1], 0.2, "seagreen", who)
            sketch.disc(place[0], place[1], self.env.rad, "steelblue", who)
        return sketch.pixels()
