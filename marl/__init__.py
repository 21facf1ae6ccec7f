"""Multi-agent reinforcement learning on any PettingZoo game.

The names in `__init__.pyi` are the whole public interface. Each is imported when it is first used,
so that `import marl` loads neither Ray nor torch.
"""

import lazy_loader

# No `__all__`: a star import would hide the built-in `list`.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
