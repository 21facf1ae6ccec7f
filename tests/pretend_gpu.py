"""A GPU for machines that have none: torch computes on the CPU, and keeps CUDA's rules."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
PROPERTIES = {
    Tensor.device: (CPU, GPU),
    Tensor.is_cuda: (False, True),
    Tensor.is_cpu: (True, False),
}
# These take tensors from two devices, and the result is where the first one is.
CROSSING = ("copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "view_as")


def on_gpu(tensor):
    """The mark is on the memory, so that views and `.data` share it."""
    return hasattr(tensor.untyped_storage(), "on_gpu")


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


class PretendGpu(TorchFunctionMode):
    """Raises where CUDA would: on tensors from two devices, and on NumPy's view of a GPU's."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__" and function.__self__ in PROPERTIES and not args[0].is_meta:
            return PROPERTIES[function.__self__][on_gpu(args[0])]
        if name in ("to", "cpu"):
            return self._moved(name, args, kwargs)
        if name in ("numpy", "__array__") and on_gpu(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        given = tensors_in((args, kwargs))
        there = any(map(on_gpu, given))
        if kwargs.get("device") is not None:
            there = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = CPU if there else kwargs["device"]
        elif name in CROSSING:
            there = name != "__set__" and on_gpu(args[0])
        elif there:
            # A CPU's single number may join in, and so may its indices.
            if name in ("__getitem__", "__setitem__") and on_gpu(args[0]):
                given = tensors_in(args[2:]) if tensors_in(args[1]) else []
            if any(one.ndim and not on_gpu(one) for one in given):
                raise RuntimeError(f"{name} found at least two devices, cuda:0 and cpu")
        if name.endswith("dropout") and there:
            return _marked(_drawn_on_gpu(function, args, kwargs))
        result = function(*args, **kwargs)
        return _marked(result) if there and name != "_parse_to" else result

    def _moved(self, name, args, kwargs):
        tensor, copy = args[0], kwargs.pop("copy", False)
        device, dtype = (
            (CPU, None) if name == "cpu" else torch._C._nn._parse_to(*args[1:], **kwargs)[:2]
        )
        there = on_gpu(tensor) if device is None else device.type == "cuda"
        result = tensor.to(dtype or tensor.dtype, copy=copy or there != on_gpu(tensor))
        return _marked(result) if there else result


def _marked(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().on_gpu = True
    return result


def _drawn_on_gpu(function, args, kwargs):
    (generator,) = torch.cuda.default_generators
    with torch.random.fork_rng([]):
        torch.set_rng_state(generator.get_state())
        result = function(*args, **kwargs)
        generator.set_state(torch.get_rng_state())
    return result


def give_generator(monkeypatch):
    """The GPU's own random generator, which is apart from the CPU's."""
    generator = torch.Generator()
    monkeypatch.setattr(torch.cuda, "default_generators", (generator,))
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda gpu: generator.get_state())
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, gpu: generator.set_state(state))
    return generator
