"""Finds the winner for a call: from the store, or by a search."""

import contextlib
import functools
import time
from collections.abc import Sequence
from typing import Any

import triton

from gpudyno import _binary, _session
from gpudyno._autotune import Options
from gpudyno._space import describe
from gpudyno._triton import gpu, host
from gpudyno._triton.call import Call
from gpudyno._triton.compilers import Compilers
from gpudyno._triton.trials import Trials
from gpudyno._tune import digest


def winner(call: Call, configs: Sequence[triton.Config], options: Options) -> triton.Config | None:
    """Returns the best of configs, and leaves the tensors ready for the caller's launch.

    Nothing may be launched during a graph capture or a warm-up, so there the result is None unless a winner is stored.
    """
    if not configs:
        raise ValueError(f"pruning left no configuration of {call.name}")
    if conflicts := call.named.keys() & {name for config in configs for name in config.all_kwargs()}:
        raise ValueError(f"{call.name} was called with {', '.join(sorted(conflicts))}, which its configurations also set")
    device = gpu.current()
    may_launch = not call.kwargs.get("warmup") and not device.is_capturing()
    best: int | None = 0
    if len(configs) > 1:
        request = _request(call, configs, options, device)
        best = _session.search({**request, "look_up": True}, _session.Evaluator())["best"]
        if best is None and may_launch:
            best = _tune(call, configs, options, device, request)
    if best is None:
        return None
    if may_launch:
        # Triton does this once for each key. It zeroes the tensors of reset_to_zero, which callers may rely on.
        call.tuner.pre_hook(call.arguments(configs[best]), reset_only=True)
    return configs[best]


def _request(call: Call, configs: Sequence[triton.Config], options: Options, device: gpu.Device) -> dict[str, Any]:
    space = describe([config.all_kwargs() for config in configs])
    method = "program" if call.user_timer else device.method
    target = {
        "kernel": call.name,
        "device_name": device.name,
        "gpu_uuid": device.uuid,
        "problem_size": call.problem_size(),
        "method": method,
        "cache_mode": "cold" if method == "gated" else "",
        "compiler": f"Triton {triton.__version__}",
        "source_hash": call.source_hash(),
        # With other configurations or another check, the winner may differ. The earlier trials then guide a new search.
        "fingerprint": digest(call.identity(device.name), method, space, options.tolerance, options.unchecked),
    }
    limits = {"max_evals": int(options.max_evals), "max_time_s": float(options.max_time or 0)}
    return {"target": target, "path": call.tuner.base_fn.__code__.co_filename, "autotune": True, "default": 0, "seed": 1, **limits, **space}


def _tune(call: Call, configs: Sequence[triton.Config], options: Options, device: gpu.Device, request: dict[str, Any]) -> int:
    began = time.monotonic()
    # This comes before the locks: queued work may wait for another rank, which must not be waiting for this one.
    device.synchronize()
    # Of the ranks on a host, one searches, and the others then get its winner from the store.
    with host.lock(request["target"]["fingerprint"]), host.lock(device.uuid or device.name), contextlib.closing(Compilers()) as compilers:
        trials = Trials(call, configs, options, device, compilers)
        try:
            outcome = _session.search({**request, "workers": compilers.workers}, trials)
        except _binary.Error as error:
            raise error from error.__cause__ or trials.first_error
        finally:
            trials.close()
    best: int = outcome["best"]
    if triton.knobs.autotuning.print:
        print(f"gpudyno tuned {call.name} at {call.problem_size()} in {time.monotonic() - began:.2f} s: {configs[best]}")
    return best


@functools.cache  # a graph may launch the kernel hundreds of times
def _warn_of_capture(kernel: str) -> None:
    _binary.log.warning("gpudyno: %s is not tuned during a graph capture; launch it once before the capture", kernel)


def launch_untuned(call: Call, configs: Sequence[triton.Config]) -> tuple[triton.Config, Any]:
    """Launches the first configuration that fits the GPU and has never crashed. Returns it, and the launch's result."""
    if not call.kwargs.get("warmup"):
        _warn_of_capture(call.name)
    crashes, errors = host.Crashes(call.identity(gpu.current().name)), []
    for config in configs:
        if not crashes.crashed(config.all_kwargs()):
            try:
                return config, call.launch(config)
            except triton.TritonError as error:  # raised before anything is queued
                errors.append(error)
    raise errors[0] if errors else _binary.Error(f"every configuration of {call.name} has crashed; delete {crashes.folder} to try again")
