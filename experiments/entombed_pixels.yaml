# @package _global_
# Entombed from the screen alone, taught by the policy that reads RAM. See docs/trained-agents.md.
defaults:
  - override /env: entombed_cooperative
  - override /algorithm: ippo
  - override /model: cnn

env:
  preprocessing:
    noop_max: 30
    sticky_actions: 0.25
    frame_skip: 8
    view: window
    height: 20
    width: 20
    frame_stack: 2
    reduced_actions: true
    shaping: true
teacher: trained:entombed_cooperative   # it sees the maze view, from the same emulator
imitation:
  weight: 30
  until: 0.95
algorithm:
  num_envs: 32
  batch_env_steps: 1024
  epochs: 4
  minibatches: 16
  lr: 1.5e-3
  gamma: 0.98
  gae_lambda: 0.85
  clip: 0.2
  entropy: 0.0
model:
  agent_id: false
  channels: [32, 48]
  kernels: [4, 3]
  strides: [2, 2]
  features: 256
stop:
  env_steps: 655_360
evaluation:
  episodes: 0
resources:
  threads: 1
