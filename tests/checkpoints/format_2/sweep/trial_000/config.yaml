env:
  name: simple_spread
  factory: null
  id: null
  kwargs:
    max_cycles: 4
    N: 2
  preprocessing: {}
  wrappers: []
  reward: own
  twin: true
  teams: {}
  controller: null
algorithm:
  name: iql
  num_envs: 2
  batch_env_steps: 120
  spread_phases: true
  groups: {}
  updates: 1
  batch_size: 8
  buffer_size: 256
  warmup_env_steps: 8
  sequence_length: 32
  lr: 0.005
  lr_end: 0.1
  gamma: 0.9
  reward_scale: 1.0
  tau: 0.05
  max_grad_norm: 10.0
  epsilon_start: 1.0
  epsilon_end: 0.05
  exploration_fraction: 0.3
  double_q: true
  n_step: 1
model:
  name: auto
  normalize_observations: true
  agent_id: false
  previous: false
  share_encoder: null
  channels_first: null
  planes: 32
  blocks: 2
  board_features: 128
  channels:
  - 16
  - 32
  kernels:
  - 8
  - 4
  strides:
  - 4
  - 2
  features: 256
  hidden:
  - 4
  activation: relu
competition:
  name: none
  every_env_steps: null
  population: 16
  latest: 0.5
  priority: 0.0
  anchors: {}
  episodes: 512
  restart: false
sharing: group
players: {}
warm_start: null
teacher: null
imitation:
  weight: 1.0
  until: 0.5
  view: auto
trust: false
seed: 0
run_dir: sweep/trial_000
stop:
  env_steps: 480
  minutes: null
  score: null
evaluation:
  times: 3
  every_env_steps: 240
  episodes: 2
  against: random
  max_episode_steps: null
  video: false
checkpoints:
  every_env_steps: 240
  every_minutes: 5.0
  keep: 3
  best: episode_length
  replay: false
callbacks: []
loggers:
- tensorboard
resources:
  runners: auto
  auto_runners: 0
  evaluation_runners: 0
  learners: 0
  gpus: 0.0
  threads: 1
  overlap: false
  runner_timeout_seconds: 600.0
ray:
  address: null
extra: {}
