"""RLlib's own PPO, APPO and DQN, on RLlib's own runner."""
