"""Everything that needs a GPU: timing a launch, and noticing a graph capture or a fault."""

import functools
import time
from collections.abc import Callable

import torch
import triton

# The gate is a kernel that spins for a number of cycles. These are about 0.1 ms, and 10 ms.
FIRST_GATE_CYCLES = 200_000
MAX_GATE_CYCLES = 20_000_000


class Device:
    """Triton's interpreter, which runs kernels on the CPU."""

    name = "Triton interpreter"
    uuid = ""
    method = "host"

    def is_capturing(self) -> bool:
        return False

    def synchronize(self) -> None:
        """Waits for all queued work."""

    def has_faulted(self) -> bool:
        """Says whether a fault has made the device unusable for this process."""
        try:
            self.synchronize()
        except RuntimeError:
            return True
        return False

    def time_ms(self, launch: Callable[[], object]) -> float:
        """Calls launch once, and returns the time of what it queued."""
        began = time.perf_counter()
        launch()
        return (time.perf_counter() - began) * 1000


class GPU(Device):
    """PyTorch's current GPU."""

    method = "gated"

    def __init__(self) -> None:
        properties = torch.cuda.get_device_properties(torch.cuda.current_device())
        self.name, self.uuid, self._l2_bytes = properties.name, f"GPU-{properties.uuid}", properties.L2_cache_size
        self._gate_cycles = FIRST_GATE_CYCLES

    def is_capturing(self) -> bool:
        return torch.cuda.is_current_stream_capturing()

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    @functools.cached_property
    def _twice_l2(self) -> torch.Tensor:
        return torch.empty(2 * self._l2_bytes // 4, dtype=torch.float32, device="cuda")

    def time_ms(self, launch: Callable[[], object]) -> float:
        """Queues the launch between two events behind the gate, so that the host's speed is not in the time.

        If the gate opens too early, it is made longer for the next launch. That happens during the warm-up.
        """
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        # Flush by writing, as Triton's do_bench does. The kernel then has to write dirty lines back, which changes
        # which configuration is fastest, and users judge the winner with do_bench.
        self._twice_l2.zero_()
        torch.cuda._sleep(self._gate_cycles)
        start.record()
        launch()
        end.record()
        opened_early = start.query()
        end.synchronize()
        # The gate shrinks again slowly, so that one slow moment of the host does not lengthen all later samples.
        self._gate_cycles = min(max(int(self._gate_cycles * (4 if opened_early else 0.97)), FIRST_GATE_CYCLES), MAX_GATE_CYCLES)
        return float(start.elapsed_time(end))


def current() -> Device:
    return Device() if triton.knobs.runtime.interpret else GPU()
