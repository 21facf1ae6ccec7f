# @package _global_
# Othello from the cartridge's screen, by joystick. See docs/trained-agents.md.
defaults:
  - override /env: othello
  - override /algorithm: ippo
  - override /model: othello_pointer

env:
  preprocessing:
    view: cells
    frame_skip: 8
warm_start: trained:othello_cursor
teacher: {who: joystick, board: "trained:othello", haste: 0.7}
imitation:
  weight: 100
  until: 1.0
algorithm:
  num_envs: 24
  batch_env_steps: 1536
  epochs: 1
  minibatches: 4
  lr: 3.0e-4
  entropy: 0.0
model:
  share_encoder: true
stop:
  env_steps: 30_720
resources:
  threads: 1
