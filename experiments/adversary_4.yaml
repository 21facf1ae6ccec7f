# @package _global_
# simple_adversary with four good agents and four landmarks. See docs/results.md.
defaults:
  - simple_adversary

env:
  kwargs: {N: 4}
teacher: cover   # scripted: each agent goes to a landmark of its own
imitation:
  weight: 10
  until: 0.9
model:
  agent_id: true
algorithm:
  num_envs: 128
  batch_env_steps: 3200
  entropy: 0.0
stop:
  env_steps: 256_000
