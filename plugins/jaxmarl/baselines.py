"""Each game as JaxMARL's own baselines play it, by registered id. `env.kwargs` lie over these."""

from typing import Any

_SMAX = {"see_enemy_actions": True, "walls_cause_death": True}
BASELINES: dict[str, dict[str, Any]] = {
    "SMAX": _SMAX,
    "HeuristicEnemySMAX": _SMAX | {"attack_mode": "closest"},
    # With the package's own full view, every cook would see the recipe that a layout hides.
    "overcooked_v2": {
        "agent_view_size": 2,
        "negative_rewards": True,
        "sample_recipe_on_delivery": True,
        "random_agent_positions": True,
    },
}
