env:
  name: simple_spread
  factory: null
  id: null
  kwargs:
    max_cycles: 4
  declared_types: true
  preprocessing: {}
  wrappers: []
  reward: own
  time_limit: bootstrap
  twin: true
  teams: {}
  metrics: {}
  info_columns: []
  largest_one_hot: 4096
  max_entities: 64
  controller: null
algorithm:
  name: qmix
  num_envs: 4
  batch_env_steps: 16
  spread_phases: true
  groups: {}
  updates: 2
  batch_size: 8
  buffer_size: null
  warmup_env_steps: 0
  sequence_length: 32
  lr: 0.002
  lr_end: 0.0
  gamma: 0.9
  reward_scale: auto
  tau: 0.02
  max_grad_norm: 10.0
  epsilon_start: 1.0
  epsilon_end: 0.05
  exploration_fraction: 0.3
  double_q: true
  n_step: 1
  td_lambda: 0.0
  mixer_width: 4
  hypernetwork_width: 4
  mixer_slope: 1.0
  mixer_centered: false
  mixer_lr: 1.0
model:
  name: gru
  normalize_observations: true
  agent_id: true
  previous: action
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
  encoder: auto
  memory: 4
competition:
  name: none
  every_env_steps: null
  population: 16
  latest: 0.5
  priority: 0.0
  anchors: {}
  episodes: 512
  restart: false
  runs: null
  held_out: 0
  held_out_runs: null
  partner: {}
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
run_dir: qmix
stop:
  env_steps: 32
  minutes: null
  score: null
evaluation:
  times: null
  every_env_steps: null
  episodes: 0
  against: null
  greedy: false
  max_episode_steps: null
  video: false
  tasks: {}
checkpoints:
  every_env_steps: null
  every_minutes: 5.0
  keep: 1
  best: evaluation/score
  mode: null
  replay: false
callbacks: []
loggers:
- tensorboard
resources:
  runners: 0
  auto_runners: null
  evaluation_runners: 0
  learners: 0
  gpus: 0.0
  threads: 1
  overlap: false
  runner_timeout_seconds: 600.0
  learner_timeout_seconds: 60.0
ray:
  address: null
extra: {}
variables: {}
