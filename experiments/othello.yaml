# @package _global_
# Makes trained:othello. One network plays both colours, with othello_board's own PPO settings.
defaults:
  - override /env: othello_board
  - override /algorithm: ippo
  - override /model: resnet
  - override /competition: self_play

env:
  kwargs: {reward: win, random_opening: 4}
algorithm:
  num_envs: 256
model:
  agent_id: false
competition:
  latest: 1.0
  population: 2
  # Self-play teaches keeping few discs, and never punishes keeping too few. These two do.
  anchors: {positional: 0.25, greedy: 0.15}
stop:
  env_steps: 1.2e7
evaluation:
  episodes: 64
resources:
  threads: 1
