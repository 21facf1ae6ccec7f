from marl.rllib.stock.plugins import rllib_appo as rllib_appo
from marl.rllib.stock.plugins import rllib_dqn as rllib_dqn
from marl.rllib.stock.plugins import rllib_ppo as rllib_ppo
