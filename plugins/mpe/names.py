"""A name for each number of an observation, for a replay."""

from typing import Any

# Under these, a slot holds whichever entity is near.
LIMITS = ("radius", "num_agent_neighbors", "num_landmark_neighbors")


def observation_names(game: str, env: Any, agent: str) -> list[str]:
    """An entity's x and y are measured from the agent. Other games and views have no names."""
    world, scenario = env.unwrapped.world, env.unwrapped.scenario
    if any(getattr(scenario, limit, None) is not None for limit in LIMITS):
        return []
    others = [one.name for one in world.agents if one.name != agent]
    landmarks = [f"landmark_{index}" for index in range(len(world.landmarks))]
    hunts, scene = agent.startswith("adversary"), landmarks + others
    prey = [f"{name} velocity" for name in others if not name.startswith("adversary")]
    pairs = {
        "simple": ["velocity", *landmarks],
        "simple_adversary": scene if hunts else ["goal", *scene],
        "simple_push": ["velocity", *scene] if hunts else [],
        "simple_spread": ["velocity", "position", *scene],
        "simple_tag": ["velocity", "position", *scene, *prey],
    }
    names = [f"{name} {axis}" for name in pairs.get(game, ()) for axis in "xy"]
    words = [f"{name} says {word}" for name in others for word in range(world.dim_c)]
    return names + words if game == "simple_spread" else names
