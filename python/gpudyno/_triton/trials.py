"""Compiles, checks and times the configurations that a search asks for."""

import contextlib
import functools
import itertools
import math
import statistics
from collections.abc import Iterator, Sequence

import triton

from gpudyno import _binary, _session
from gpudyno._autotune import Options
from gpudyno._session import Measurement, failure
from gpudyno._triton import gpu, host, sampling
from gpudyno._triton.call import Call
from gpudyno._triton.compilers import Compilers
from gpudyno._triton.tensors import Tensors

# A configuration that is this many times slower than the best so far is given up after two launches.
CUTOFF_FACTOR = 3
# The finalists take turns, so that a drift of the clocks affects them all alike.
FINAL_ROUNDS = 3
DEFAULT = 0
# If no other configuration agrees with the first, this many from the start of the list are asked too.
MAX_EXTRA_VOTERS = 8
# It takes this many that agree with each other to outvote the first.
MIN_MAJORITY = 3


class Trials(_session.Evaluator):
    """The evaluator of one search. It changes the caller's tensors, and `close` restores them."""

    def __init__(self, call: Call, configs: Sequence[triton.Config], options: Options, device: gpu.Device, compilers: Compilers) -> None:
        self._call, self._configs, self._options, self._device, self._compilers = call, configs, options, device, compilers
        self._crashes = host.Crashes(call.identity(device.name))
        self._reference: int | None = None
        self._prepared: list[int] = []
        self._failures: dict[int, Measurement] = {}
        self._best_ms = math.inf
        self._tensors: Tensors | None = None
        self.first_error: Exception | None = None

    def _save_tensors(self) -> Tensors:
        """Copies the tensors on the first call. A rank that gets another's winner never needs the copies."""
        if self._tensors is None:
            self._tensors = Tensors(self._call.tensors(), self._options, self._call.multiplies_matrices())
        return self._tensors

    def prepare(self, index: int) -> None:
        self._save_tensors()  # the configuration's hook may write to them
        self._prepared.append(index)
        self._compilers.start(index, functools.partial(self._call.launch, self._configs[index], compile_only=True))

    def ready(self) -> list[int]:
        return self._compilers.finished()

    def measure(self, indexes: Sequence[int], final: bool) -> list[Measurement]:
        if not final:
            return [self._trial(index) for index in indexes]
        rounds = [[self._attempt(index, sampling.FINAL) for index in indexes] for _ in range(FINAL_ROUNDS)]
        return [_merge(results) for results in zip(*rounds, strict=True)]

    def _trial(self, index: int) -> Measurement:
        if self._reference is None:
            try:
                self._choose_reference()
            except _session.AbortError as abort:
                abort.measured = ()  # it is not this trial's result
                raise
        result = self._attempt(index, sampling.TRIAL._replace(cutoff_ms=CUTOFF_FACTOR * self._best_ms))
        self._best_ms = min(self._best_ms, result.get("time_ms", math.inf))
        return result

    def _choose_reference(self) -> None:
        """Takes the first configuration that works, unless no other agrees with it and most of them agree with each other."""
        voters = list(dict.fromkeys([DEFAULT, *self._prepared, *range(min(len(self._configs), MAX_EXTRA_VOTERS))]))
        if self._agree(voters, 2):
            return
        others = [index for index in voters if index in self._failures and self._failures[index]["status"] == "wrong_result"]
        first, failures = self._reference, self._failures
        if first is None or len(others) < MIN_MAJORITY:
            return
        self._reference, self._failures = None, {index: result for index, result in failures.items() if index not in others}
        if not self._agree(others, max(MIN_MAJORITY, len(others) // 2 + 1)):
            self._reference, self._failures = None, failures
            self._attempt(first, None)

    def _agree(self, indexes: Sequence[int], count: int) -> bool:
        """Checks configurations in order, and says whether count of them pass. The first that works becomes the reference."""
        passing = (index for index in indexes if self._attempt(index, None)["status"] == "ok")
        return len(list(itertools.islice(passing, count))) == count

    def _attempt(self, index: int, plan: sampling.Plan | None) -> Measurement:
        """Checks a configuration, and times it if there is a plan. One that has failed is not run again."""
        if index in self._failures:
            return self._failures[index]
        config = self._configs[index]
        try:
            result = self._check(index)
            if result["status"] == "ok" and plan:
                result |= self._time(config, plan)
        except Exception as error:
            if self._device.has_faulted():
                self._tensors = None  # nothing can be restored
                self._crashes.record(config.all_kwargs())
                message = f"{self._call.name} faulted the GPU with {config}. Start the program again: that configuration will be left out"
                raise _session.AbortError(message, [failure("runtime_failed", error)] if plan is not sampling.FINAL else ()) from error
            if not isinstance(error, triton.TritonError):
                raise
            result = self._failed("launch_failed", error)
        if result["status"] != "ok":
            self._failures[index] = result
        return result

    def _failed(self, status: str, error: Exception) -> Measurement:
        self.first_error = self.first_error or error
        return failure(status, error)

    def _check(self, index: int) -> Measurement:
        config, tensors = self._configs[index], self._save_tensors()
        if note := self._crashes.crashed(config.all_kwargs()):
            return failure("runtime_failed", f"it ended an earlier process, as {note} records")
        if cause := self._compilers.crash(index):
            return failure("compile_failed", cause)
        with self._crashes.watch(config.all_kwargs()):
            try:
                self._call.launch(config, compile_only=True)
            except Exception as error:
                return self._failed("compile_failed", error)
            run = functools.partial(self._run_once, config)
            if self._reference is None:
                for name in tensors.set_reference(run):
                    _binary.log.warning("gpudyno: %s of %s is not checked, because it differs from launch to launch", name, self._call.name)
                self._reference = index
            elif index != self._reference and (difference := tensors.check(run)):
                return failure("wrong_result", difference)
        checked_against = "" if not tensors.has_outputs else "default" if self._reference == DEFAULT else "first"
        return {"status": "ok", "checked_against": checked_against}

    @contextlib.contextmanager
    def _run_once(self, config: triton.Config) -> Iterator[None]:
        """Runs the block after a launch and before the post_hook, which undoes the launch for restore_value."""
        with self._hooks(config):
            self._call.launch(config)
            self._device.synchronize()
            yield

    @contextlib.contextmanager
    def _hooks(self, config: triton.Config) -> Iterator[None]:
        """Runs the block between the decorator's pre_hook and post_hook."""
        arguments = self._call.arguments(config)
        self._call.tuner.pre_hook(arguments)
        try:
            yield
        except Exception as error:
            self._call.tuner.post_hook(arguments, exception=error)
            raise
        self._call.tuner.post_hook(arguments, exception=None)

    def _time(self, config: triton.Config, plan: sampling.Plan) -> Measurement:
        tensors = self._save_tensors()

        def sample() -> float:
            tensors.restore_outputs()
            with self._hooks(config):
                return self._device.time_ms(functools.partial(self._call.launch, config))

        def launch() -> None:
            with self._hooks(config):
                self._call.launch(config)

        if timer := self._call.user_timer:
            tensors.restore_outputs()
            times = timer(launch, quantiles=(0.5, 0.2, 0.8))
            time_ms = float(times[0] if isinstance(times, Sequence) else times)
            return {"time_ms": time_ms} if 0 <= time_ms < math.inf else failure("invalid", f"do_bench returned {time_ms}")
        samples, stopped_by = sampling.collect(sample, plan)
        return {"time_ms": statistics.median(samples), "samples_ms": samples, "statistic": "median", "stopped_by": stopped_by}

    def close(self) -> None:
        if self._tensors:
            self._tensors.restore_callers()
        if wrong := [result["error"] for result in self._failures.values() if result["status"] == "wrong_result"]:
            message = (
                "gpudyno: %d configurations of %s were rejected, because their output differs from that of %s. In one, %s. "
                "If they are the correct ones, list one of them first"
            )
            _binary.log.warning(message, len(wrong), self._call.name, self._configs[self._reference or DEFAULT], wrong[0])


def _merge(rounds: Sequence[Measurement]) -> Measurement:
    """Combines a finalist's rounds. After a failure, the last round has that failure too."""
    merged = rounds[-1].copy()
    if "samples_ms" in merged:
        merged["samples_ms"] = [ms for result in rounds for ms in result["samples_ms"]]
    if merged["status"] == "ok":
        merged["time_ms"] = statistics.median(merged.get("samples_ms") or [result["time_ms"] for result in rounds])
    return merged
