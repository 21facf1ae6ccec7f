# @package _global_
# Fictitious co-play in Overcooked: a cook for partners it has never met. See docs/trained-agents.md.
defaults:
  - override /env: jaxmarl
  - override /algorithm: ippo
  - override /model: mlp
  - override /competition: partners

env:
  kwargs:
    task: overcooked_coord_ring
callbacks: [fade_shaping]
competition:
  population: 12
  held_out: 4
  # The self-play runs have the settings of overcooked_ippo.
  partner:
    algorithm: {num_envs: 128, batch_env_steps: 4096, epochs: 2, minibatches: 8, lr: 2.0e-3, gamma: 0.98, gae_lambda: 0.9, entropy: 0.02}
    model: {hidden: [64, 64]}
    stop: {env_steps: 1_000_000}
algorithm:
  num_envs: 256
  batch_env_steps: 8192
  epochs: 2
  minibatches: 16
  lr: 1.5e-3
  gamma: 0.99
  gae_lambda: 0.85
  entropy: 0.03
  entropy_end: 0.0
model:
  agent_id: false
  hidden: [256, 128, 128]
evaluation:
  times: 2
# The held-out partners choose nothing.
checkpoints:
  best: null
stop:
  env_steps: 20_000_000
