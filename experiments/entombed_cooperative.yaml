# @package _global_
# Makes trained:entombed_cooperative. See docs/trained-agents.md.
defaults:
  - override /env: entombed_cooperative
  - override /algorithm: ippo
  - override /model: mlp

env:
  preprocessing:
    noop_max: 30
    sticky_actions: 0.25
    frame_skip: 8
    view: maze
    reduced_actions: true
    shaping: true
algorithm:
  num_envs: 16
  batch_env_steps: 2048
  epochs: 6
  minibatches: 8
  lr: 1.0e-3
  gamma: 0.98
  gae_lambda: 0.85
  clip: 0.2
  entropy: 0.01
  entropy_end: 0.2
model:
  agent_id: false
  hidden: [128, 128]
stop:
  env_steps: 1_280_000
evaluation:
  episodes: 0
resources:
  threads: 1
