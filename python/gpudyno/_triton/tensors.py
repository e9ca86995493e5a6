"""Saves, restores and compares the tensors of a call. They may be on any device."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch

from gpudyno._autotune import Options

# The relative error that is allowed for floats of each size in bytes. It is that of the call's least precise tensor.
TOLERANCES = {8: 1e-10, 4: 1e-4, 2: 1e-2, 1: 0.15}
BFLOAT16_TOLERANCE = 3e-2
# The comparison's temporary tensors have at most this many elements.
CHUNK = 1 << 24
# An output's typical magnitude is this quantile of a sample of its values. Unlike a mean, it ignores a few huge ones.
TYPICAL_QUANTILE, TYPICAL_SAMPLES = 0.9, 4096

# Launches a kernel. Its result is in the tensors only within the block, since a hook may then undo it.
Run = Callable[[], AbstractContextManager[object]]


def _copy(data: torch.Tensor) -> torch.Tensor:
    try:
        return data.clone()
    except torch.OutOfMemoryError:
        return data.cpu()


class _Storage:
    """The memory under one or more arguments, as bytes. Writing it does not count as a change for autograd."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.live = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
        self.callers = _copy(self.live)
        # What each launch starts from, and what the reference made of that.
        self.before = self.after = self.callers


@dataclass
class _Argument:
    name: str
    dtype: torch.dtype
    storage: _Storage
    span: slice
    """The bytes from the tensor's first element to its last."""
    typical: float = 0

    def chunks(self, other: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Pairs the bytes of the argument with those in a copy of its storage."""
        size = CHUNK * self.dtype.itemsize
        return list(zip(self.storage.live[self.span].split(size), other[self.span].split(size), strict=True))

    def numbers(self, data: torch.Tensor) -> torch.Tensor:
        values = data.to(self.storage.live.device).view(self.dtype)
        # PyTorch cannot compute with 8-bit floats, and a difference of 16-bit ones can overflow.
        return values.float() if self.dtype.is_floating_point and self.dtype.itemsize < 4 else values


def _same(live: torch.Tensor, saved: torch.Tensor) -> bool:
    return all(torch.equal(a, b.to(a.device)) for a, b in zip(live.split(8 * CHUNK), saved.split(8 * CHUNK), strict=True))


class Tensors:
    """Holds a copy of every argument's storage, and two more of those that the kernel writes."""

    def __init__(self, tensors: Sequence[tuple[str, torch.Tensor]], options: Options, multiplies_matrices: bool) -> None:
        storages: dict[tuple[torch.device, int, int], _Storage] = {}
        self._checked: list[_Argument] = []
        tolerances = [0.0]
        for name, tensor in tensors:
            key = tensor.device, tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes()
            if key not in storages:
                storages[key] = _Storage(tensor)
            if tensor.numel() and name not in options.unchecked:
                first = int(tensor.storage_offset())
                last = first + sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
                span = slice(first * tensor.element_size(), (last + 1) * tensor.element_size())
                self._checked.append(_Argument(name, tensor.dtype, storages[key], span))
            if tensor.dtype.itemsize > 1:  # products of 8-bit floats are exact in the wider type that sums them
                tolerances.append(_tolerance(tensor.dtype, multiplies_matrices))
        self._storages = list(storages.values())
        self._outputs: list[_Storage] = []
        self._tolerance, self._least_tolerance = options.tolerance, max(tolerances)

    @property
    def has_outputs(self) -> bool:
        return any(argument.storage in self._outputs for argument in self._checked)

    def restore_callers(self) -> None:
        for storage in self._storages:
            storage.live.copy_(storage.callers)

    def restore_outputs(self) -> None:
        for storage in self._outputs:
            storage.live.copy_(storage.before)

    def _reset(self) -> None:
        for storage in self._storages:
            storage.live.copy_(storage.before)

    def _changed(self) -> list[_Storage]:
        return [storage for storage in self._storages if not _same(storage.live, storage.before)]

    def set_reference(self, run: Run) -> list[str]:
        """Takes what run leaves as correct. Returns the arguments that cannot be checked, because a second run differs."""
        self._reset()
        with run():
            written = self._changed()
        # Reused memory often holds the result already, exactly or nearly, and then a launch that skips some of it would pass.
        self._scale_floats(written or self._storages)
        with run():
            self._outputs = self._changed()
            for storage in self._storages:
                storage.after = _copy(storage.live) if storage in self._outputs else storage.before
            for argument in self._checked:
                if argument.dtype.is_floating_point and argument.storage in self._outputs:
                    argument.typical = _typical(argument)
        self._reset()
        with run():
            unstable = [argument.name for argument in self._checked if self._difference(argument)]
        self._checked = [argument for argument in self._checked if argument.name not in unstable]
        return unstable

    def _scale_floats(self, storages: Sequence[_Storage]) -> None:
        """Has later launches start with each float argument in storages shrunk by a factor of its own. Integers may be indexes."""
        self._reset()
        for i, argument in enumerate(self._checked):
            if argument.dtype.is_floating_point and argument.dtype.itemsize > 1 and argument.storage in storages:
                argument.storage.live[argument.span].view(argument.dtype).mul_(0.75 ** (1 + i % 5))
        for storage in storages:
            storage.before = _copy(storage.live)

    def check(self, run: Run) -> str | None:
        """Calls run on fresh tensors, and says how its result differs from the reference's, if it does."""
        self._reset()
        with run():
            return next(filter(None, map(self._difference, self._checked)), None)

    def _difference(self, argument: _Argument) -> str | None:
        tolerance = max(self._least_tolerance, _tolerance(argument.dtype, False)) if self._tolerance is None else self._tolerance
        for number, (live, saved) in enumerate(argument.chunks(argument.storage.after)):
            if _same(live, saved):
                continue
            got, want = argument.numbers(live), argument.numbers(saved)
            if (argument.dtype.is_floating_point or argument.dtype.is_complex) and argument.storage in self._outputs:
                wrong = ~torch.isclose(got, want, rtol=tolerance, atol=tolerance * argument.typical, equal_nan=True)
            else:
                wrong = (live != saved.to(live.device)).view(-1, argument.dtype.itemsize).any(1)
            if wrong.any():
                at = int(wrong.to(torch.uint8).argmax())
                return f"{argument.name} has {got[at].item()} at offset {number * CHUNK + at}, and should have {want[at].item()}"
        return None


def _tolerance(dtype: torch.dtype, multiplies_matrices: bool) -> float:
    if not dtype.is_floating_point:
        return 0
    if dtype == torch.float32 and multiplies_matrices:
        return TOLERANCES[2]  # tl.dot rounds its inputs to TF32, which is as precise as float16
    return BFLOAT16_TOLERANCE if dtype == torch.bfloat16 else TOLERANCES[dtype.itemsize]


def _typical(argument: _Argument) -> float:
    """Returns the typical magnitude of what the last launch wrote. The rest of the tensor may be uninitialized."""
    samples = [torch.zeros(1, dtype=torch.float64, device="cpu")]
    for live, saved in argument.chunks(argument.storage.before):
        now, before = argument.numbers(live), argument.numbers(saved)
        written = now[(now != before) & now.isfinite() & (now != 0)]
        samples.append(written[:: (len(written) // TYPICAL_SAMPLES) | 1].abs().cpu().double())
    return float(torch.cat(samples).quantile(TYPICAL_QUANTILE))
