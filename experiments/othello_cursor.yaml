# @package _global_
# The first part of trained:othello_pixels: the cartridge's view and joystick, with no emulator.
defaults:
  - override /env: othello_cursor
  - override /algorithm: ippo
  - override /model: othello_pointer

env:
  kwargs:
    patience: 10
teacher: {who: joystick, board: "trained:othello", haste: 0.7}
imitation:
  weight: 100
  until: 1.0
algorithm:
  num_envs: 512
  batch_env_steps: 4096
  epochs: 1
  minibatches: 16
  lr: 1.5e-2
  gamma: 1.0
  gae_lambda: 0.9
  entropy: 0.0
model:
  share_encoder: true
stop:
  env_steps: 1.2e6
evaluation:
  episodes: 0
resources:
  threads: 1
