"""Running statistics of inputs and returns, kept in buffers that are saved with the policy."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from marl.models.input_layout import InputSpec, Part, without_masks

# Inputs are clipped to this many standard deviations.
CLIP = 10.0
# Statistics are taken in float64, over this many numbers at a time.
NUMBERS_AT_ONCE = 2**20
# Sums a tensor over all the learners.
Total = Callable[[Tensor], Tensor]
# A lone value is a marker if it lies this many times the range of all the others beyond them.
MARKER_GAP = 30.0
# An entry between -1 and 1 is faint if its values have a smaller range than this.
FAINT = 0.1
# Stands for no bound yet. It is finite, as stored numbers must be, and so is its square.
FAR = 1e140
# Previous rewards of this size need no other unit.
USUAL_REWARDS = (0.5, 8.0)
# How many values there are, their mean, and the sum of their squared distances from it.
Moments = tuple[Tensor, Tensor, Tensor]


def _alone(value: Tensor) -> Tensor:
    return value


def _merged(one: Moments, other: Moments) -> Moments:
    """The moments of two samples together (Chan et al. 1979)."""
    count, shift = one[0] + other[0], other[1] - one[1]
    share = other[0] / count.clamp(min=1)
    mean = torch.where(one[0] > 0, one[1] + shift * share, other[1])
    return count, mean, one[2] + other[2] + shift.square() * one[0] * share


def _copies(value: Tensor, count: Tensor) -> Moments:
    return count, value, torch.zeros_like(value)


class Normalizer(nn.Module):
    """Standardises by a running mean and variance. The numbers in a `pooled` slice share theirs."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: tuple[int, ...], pooled: Sequence[slice] = ()) -> None:
        super().__init__()
        self._pooled, self._rows = pooled, max(1, NUMBERS_AT_ONCE // math.prod(shape))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64))

    def update(self, values: Tensor, total: Total = _alone, largest: Total = _alone) -> None:
        """Take in [N, *shape]. `largest` is to the maximum what `total` is to the sum."""
        added = total(self.count.new_tensor(len(values)))
        if added == 0:
            return
        parts = values.split(self._rows)
        mean = self._pool(total(torch.stack([p.double().sum(0) for p in parts]).sum(0)) / added)
        squares = torch.stack([(part - mean[None]).square_().sum(0) for part in parts]).sum(0)
        squares, count, shift = self._pool(total(squares)), self.count + added, mean - self.mean
        squares += self.variance * self.count + shift.square() * self.count * added / count
        self.variance.copy_(squares / count)
        self.mean.add_(shift * added / count)
        self.count.copy_(count)

    def forward(self, values: Tensor) -> Tensor:
        return self.standardize(values).clamp_(-CLIP, CLIP)

    def standardize(self, values: Tensor) -> Tensor:
        return (values - self.mean.float()).div_(self._deviation())

    def restore(self, standardized: Tensor) -> Tensor:
        return standardized * self._deviation() + self.mean.float()

    def _deviation(self) -> Tensor:
        return (self.variance + 1e-8).sqrt().float()

    def _pool(self, statistic: Tensor) -> Tensor:
        for place in self._pooled:
            statistic[place] = statistic[place].mean()
        return statistic


class ValueNormalizer(Normalizer):
    """The statistics of returns, whatever their unit."""

    def __init__(self) -> None:
        super().__init__(())

    def start(self, rewards: np.ndarray, total: Total = _alone) -> bool:
        """Whether returns have a unit yet. The first rewards give it, by their size.

        Otherwise an untrained critic's noise would set the unit, and drown small rewards for good.
        """
        if self.count:
            return True
        sums = np.count_nonzero(rewards), np.square(rewards.astype(float)).sum()
        paid, squares = total(self.count.new_tensor(sums))
        if paid:
            self.variance.copy_(squares / paid)
        return bool(paid)

    def _deviation(self) -> Tensor:
        size = (self.variance + self.mean.square()).clamp(max=1)
        return (self.variance + 1e-8 * size).sqrt().float().clamp(min=1e-37)


class RobustNormalizer(Normalizer):
    """Standardises values of any size, and leaves markers out of its statistics.

    A marker is one value far beyond all the others, such as 1e9 for "nothing in sight". Counted,
    it would squeeze them into a point. Left out, it is clipped, and still differs from them all.
    A later batch can show that an extreme was a marker or was none, so each entry's highest and
    lowest value are counted apart from those in between.
    """

    extremes: Tensor
    extreme_counts: Tensor
    inner_extremes: Tensor
    inner_moments: Tensor

    def __init__(self, shape: tuple[int, ...], pooled: Sequence[slice] = ()) -> None:
        super().__init__(shape, pooled)
        # Each pair is the highest value and minus the lowest, so that both are maxima.
        for name in ("extremes", "inner_extremes"):
            self.register_buffer(name, torch.full((2, *shape), -FAR, dtype=torch.float64))
        self.register_buffer("extreme_counts", torch.zeros((2, *shape), dtype=torch.float64))
        self.register_buffer("inner_moments", torch.zeros((3, *shape), dtype=torch.float64))

    def update(self, values: Tensor, total: Total = _alone, largest: Total = _alone) -> None:
        added = total(self.count.new_tensor(len(values)))
        if added == 0:
            return
        if values.dtype == torch.float64:
            values = values.clamp(-FAR / 2, FAR / 2)
        self._take_in(values, total, largest)
        self.count.add_(added)
        rounding = torch.finfo(values.dtype).eps if values.is_floating_point() else 0.0
        self._settle(rounding)

    def standardize(self, values: Tensor) -> Tensor:
        if values.dtype != torch.float64:
            return super().standardize(values)
        return (values - self.mean).div_(self.variance.sqrt()).float()

    def needs_float64(self) -> bool:
        """Whether float32 would round away a tenth of some entry's deviation, or overflow."""
        single = torch.finfo(torch.float32)
        rounded = self.mean.abs() * single.eps > 0.1 * self.variance.sqrt()
        varies = self.extremes.sum(0) > 0
        return bool((rounded & varies).any() or (self.extremes > single.max).any())

    def _deviation(self) -> Tensor:
        return self.variance.sqrt().float().clamp(1e-37, 1e38)

    def _take_in(self, values: Tensor, total: Total, largest: Total) -> None:
        from marl.kernels import columns

        size = self.mean.numel()
        rows = values.reshape(len(values), size).cpu().contiguous().numpy()

        def after(kernel: Callable[..., None], *given: Tensor) -> list[Tensor]:
            """What a pass over the rows makes of some statistics, each [..., *shape]."""
            copies = [one.to("cpu", copy=True) for one in given]
            shapes = [(*one.shape[: one.ndim - self.mean.ndim], size) for one in given]
            kernel(rows, *map(np.reshape, map(Tensor.numpy, copies), shapes))
            return [one.to(self.mean.device) for one in copies]

        extremes = largest(*after(columns.widen, self.extremes))
        top, bottom = extremes[0], -extremes[1]
        inner: Moments = (self.inner_moments[0], self.inner_moments[1], self.inner_moments[2])
        reach, counts = self.inner_extremes.clone(), torch.zeros_like(self.extreme_counts)
        # What was an extreme may now lie in between, or be the other extreme.
        olds = zip((self.extremes[0], -self.extremes[1]), self.extreme_counts, strict=True)
        for value, count in olds:
            between = (count > 0) & (value < top) & (value > bottom)
            counts += count * torch.stack([value == top, (value == bottom) & (value < top)])
            inner = _merged(inner, _copies(value * between, count * between))
            reach = reach.maximum(torch.stack([value, -value]).where(between, -FAR))
        _, sums, reach = after(columns.tally, extremes, counts.new_zeros(4, *top.shape), reach)
        mean = total(sums)[3] / sums[2].clamp(min=1)
        *_, squares = after(columns.add_squares, extremes, mean, torch.zeros_like(top))
        self.inner_moments.copy_(torch.stack(_merged(inner, (sums[2], mean, total(squares)))))
        self.inner_extremes.copy_(largest(reach))
        self.extreme_counts.copy_(counts + sums[:2])
        self.extremes.copy_(extremes)

    def _markers(self) -> Tensor:
        """Bool [2, *shape]: whether the highest value is a marker, and whether the lowest is."""
        gaps, inner_range = self.extremes - self.inner_extremes, self.inner_extremes.sum(0)
        alone = gaps > MARKER_GAP * (inner_range + gaps.flip(0))
        both = (gaps > MARKER_GAP * inner_range).all(0) & (inner_range > 0)
        return (alone | both) & (self.inner_moments[0] > 0)

    def _settle(self, rounding: float) -> None:
        """Set `mean` and `variance`. `rounding` is the relative precision of the values."""
        moments: Moments = (self.inner_moments[0], self.inner_moments[1], self.inner_moments[2])
        counts = self.extreme_counts * ~self._markers()
        for value, count in zip((self.extremes[0], -self.extremes[1]), counts, strict=True):
            moments = _merged(moments, _copies(value, count))
        mean = self._pool(moments[1].clone())
        variance = self._pool(moments[2] / moments[0] + (moments[1] - mean).square())
        self.mean.copy_(mean)
        # The floor is stored, as an export would round so small a constant to 0.
        self.variance.copy_(variance.maximum((rounding * mean).square()).clamp(min=FAR**-2))


class FaintNormalizer(RobustNormalizer):
    """For values that are declared to lie between -1 and 1: it stretches the faint entries.

    The others stay exactly as they are, since standardising would make a rare bit large. The
    stretch fades as an entry's range nears `FAINT`, so a network never sees a jump. Along a side
    of length 1 in its shape, all the values share their statistics.
    """

    def update(self, values: Tensor, total: Total = _alone, largest: Total = _alone) -> None:
        if self.mean.ndim == 3 and self.mean.shape[0] > 1:
            values = values.movedim(1, -1)
        super().update(values.reshape(-1, *self.mean.shape), total, largest)

    def _settle(self, rounding: float) -> None:
        reach = self.inner_extremes.where(self._markers(), self.extremes)
        for place in self._pooled:
            reach[:, place] = reach[:, place].amax(1, keepdim=True)
        low, extent = -reach[1], reach.sum(0)
        # Values that break their bounds by far are brought back, or they would all be clipped.
        wanted = torch.where(extent < FAINT, 1 - extent * (1 / FAINT - 1), extent.clamp(max=5))
        deviation = torch.where(extent > 2 * rounding * low.abs(), extent / wanted, 1)
        self.mean.copy_(low - low.clamp(-5, 5) * deviation)
        self.variance.copy_(deviation.square())


class ListNormalizer(nn.Module):
    """For an observation with lists of entities: each part has statistics of its own.

    The rows of a list share theirs, so neither order nor length matters. Rows that are not there
    count for nothing, and masks stay as they are.
    """

    def __init__(self, spec: InputSpec, kind: type[Normalizer]) -> None:
        super().__init__()
        self._parts, self._masks = spec.parts, spec.lists
        self.each = nn.ModuleList()
        self._of: dict[Part, Normalizer] = {}
        for part in without_masks(spec.parts):
            length = part.shape[1] if part in self._masks else math.prod(part.shape)
            self._of[part] = kind((length,), [slice(None)] * (len(part.shape) == 3))
            self.each.append(self._of[part])

    @property
    def count(self) -> Tensor:
        return torch.stack([one.count for one in self._of.values()]).max()

    def update(self, values: Tensor, total: Total = _alone, largest: Total = _alone) -> None:
        for part, one in self._of.items():
            rows = values[:, part.place].reshape(-1, len(one.mean))
            if mask := self._masks.get(part):
                rows = rows[values[:, mask.place].flatten() != 0]
            one.update(rows, total, largest)

    def forward(self, values: Tensor) -> Tensor:
        return self._mapped(values, "forward")

    def restore(self, standardized: Tensor) -> Tensor:
        return self._mapped(standardized, "restore")

    def needs_float64(self) -> bool:
        return any(isinstance(one, RobustNormalizer) and one.needs_float64() for one in self.each)

    def _mapped(self, values: Tensor, method: str) -> Tensor:
        pieces = []
        for part in self._parts:
            piece = values[..., part.place]
            if part in self._of and piece.shape[-1]:
                rows = piece.unflatten(-1, (-1, len(self._of[part].mean)))
                piece = getattr(self._of[part], method)(rows).flatten(-2)
            pieces.append(piece.float())
        return torch.cat(pieces, dim=-1)


class RewardUnit(nn.Module):
    """Brings the reward that ends a "previous" input to a usual size, if it has another."""

    count: Tensor
    largest: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("largest", torch.zeros(()))

    def update(self, values: Tensor, total: Total = _alone, largest: Total = _alone) -> None:
        """Take in [N, previous_size]."""
        self.largest.copy_(largest(torch.cat([values[:, -1].abs(), self.largest[None]]).max()))
        self.count.add_(1)

    def forward(self, values: Tensor) -> Tensor:
        unit = torch.where(self.largest > 0, self.largest / self.largest.clamp(*USUAL_REWARDS), 1)
        return torch.cat([values[:, :-1], values[:, -1:] / unit], dim=1)


class Peak(nn.Module):
    """The largest value seen in a picture of bytes, which may be far below what its space allows.

    It leaves the bytes as they are: `Policy.floats` divides by `largest` for the encoder.
    """

    count: Tensor
    largest: Tensor

    def __init__(self, declared: float) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("largest", torch.tensor(declared))

    def update(self, values: Tensor, total: Total = _alone, largest: Total = _alone) -> None:
        """Take in [N, ...]."""
        if peak := int(largest(self.count.new_tensor(int(values.max()) if len(values) else 0))):
            self.largest.fill_(max(peak, float(self.largest)) if self.count else peak)
            self.count.add_(1)

    def forward(self, values: Tensor) -> Tensor:
        return values


def normalizer_for(spec: InputSpec) -> nn.Module | None:
    """The module that keeps an input's running statistics, if it has any."""
    if not spec.normalize:
        return Peak(1 / spec.scale) if spec.by_peak else None
    # A convolution must see every pixel of a picture on the same scale.
    shape, pooled = spec.shape, [part.place for part in spec.parts if len(part.shape) == 3]
    if spec.statistics == "faint" and len(shape) == 3:
        shape = (shape[0], 1, 1) if spec.channels_first else (1, 1, shape[2])
    kinds = {"moments": Normalizer, "robust": RobustNormalizer, "faint": FaintNormalizer}
    kind = kinds[spec.statistics]
    return ListNormalizer(spec, kind) if spec.lists else kind(shape, pooled)
