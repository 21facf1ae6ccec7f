# @package _global_
# QMIX or VDN on simple_spread, with the defaults that your own game gets. See docs/results.md.
defaults:
  - override /env: simple_spread
  - override /algorithm: qmix

algorithm:
  gamma: 0.99
  lr: 2.0e-3
  lr_end: 0.1
  tau: 0.02
  reward_scale: auto
stop:
  env_steps: 200_000
