# @package _global_
# Makes trained:rps_adaptive, against generated players and its own past. See docs/rps.md.
defaults:
  - override /env: rps
  - override /algorithm: ippo
  - override /model: rps_predictors
  - override /competition: league

env:
  kwargs: {max_cycles: 500}
competition:
  anchors: {generated: 0.8}
  latest: 0.5
  population: 2
model:
  previous: true   # the game does not show a player its own last throw
  share_encoder: true
algorithm:
  num_envs: 256
  batch_env_steps: 4096
  spread_phases: false
  sequence_length: 1   # the predictors' tallies have no gradient to pass back
  epochs: 1
  minibatches: 4
  lr: 5.0e-3
  gamma: 0.5           # a throw matters for only a few rounds
  gae_lambda: 0.5
  entropy: 0.03
stop:
  env_steps: 512_000
evaluation:
  episodes: 0
resources:
  threads: 1
