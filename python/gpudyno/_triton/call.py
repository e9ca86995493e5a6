"""One call of an autotuned kernel, and what identifies its winner."""

import contextlib
import copy
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import triton
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.runtime.cache import triton_key

from gpudyno._space import storable
from gpudyno._tune import digest


@dataclass(frozen=True)
class Call:
    tuner: Any
    """Triton's Autotuner, or ours."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    """The keyword arguments, with Triton's own `grid` and `warmup`."""
    named: dict[str, Any]
    """All the arguments, by name."""

    @property
    def name(self) -> str:
        return str(self.tuner.base_fn.__name__)

    @property
    def user_timer(self) -> Callable[..., Any] | None:
        """The decorator's do_bench. Triton also makes one from its deprecated warmup, rep and use_cuda_graph, which is not used."""
        deprecated = self.tuner.num_warmups is not None or self.tuner.num_reps is not None or self.tuner.use_cuda_graph
        return None if deprecated else self.tuner._do_bench

    def arguments(self, config: triton.Config) -> dict[str, Any]:
        """Returns what a hook receives."""
        return {**self.named, **config.all_kwargs()}

    def launch(self, config: triton.Config, *, compile_only: bool = False) -> Any:
        """Does what a tuned launch does."""
        if config.pre_hook is not None:
            config.pre_hook(self.arguments(config))
        kwargs = {**self.kwargs, "warmup": True} if compile_only else self.kwargs
        return self.tuner.fn.run(*self.args, **kwargs, **config.all_kwargs())

    def tensors(self) -> list[tuple[str, torch.Tensor]]:
        """Returns each tensor, with the name of the argument that holds it."""
        return [(name, tensor) for name, value in self.named.items() for tensor in _tensors_in(value)]

    def problem_size(self) -> list[int]:
        """Returns the integers of the key, by which the nearest shapes in the history are found."""
        values = [storable(self.named.get(name)) for name in self.tuner.keys]
        return [n for n in values if isinstance(n, int) and not isinstance(n, bool) and 0 <= n < 2**63]

    def source_hash(self) -> str:
        """Covers the kernel's source, and, except in the interpreter, the functions and constants that it uses."""
        if triton.knobs.runtime.interpret:
            return digest(inspect.getsource(self.tuner.base_fn))
        fn = self.tuner.fn
        while not isinstance(fn, triton.JITFunction):
            fn = fn.fn
        # Triton's hash includes the line number, and an edit above the kernel should not cause a new search.
        fn = copy.copy(fn)
        fn.hash, fn.starting_line_number = None, 0
        return str(fn.cache_key)

    def multiplies_matrices(self) -> bool:
        return any(name in ("dot", "dot_scaled") for fn in _with_helpers(self.tuner.base_fn) for name in fn.__code__.co_names)

    def _heuristic_values(self) -> dict[str, Any]:
        """Returns what the heuristics under the autotuner give for the first configuration."""
        fn, arguments, values = self.tuner.fn, self.arguments(self.tuner.configs[0]), {}
        while not inspect.isfunction(fn):
            for name, heuristic in fn.values.items() if isinstance(fn, triton.runtime.Heuristics) else ():
                with contextlib.suppress(Exception):  # pruning may rule that configuration out
                    arguments[name] = values[name] = heuristic(arguments)
            fn = fn.fn
        return values

    def identity(self, device_name: str) -> str:
        """Hashes the source, compiler, GPU model, types and key.

        It also covers the constexpr arguments and launch options that are not in the key, given or from heuristics. They change
        the compiled code, so a winner that another program found with other values might not even launch.
        """
        compiler: list[object] = [triton.__version__]
        if not triton.knobs.runtime.interpret:
            backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
            compiler += [triton_key(), backend.hash(), sorted(get_cache_invalidating_env_vars().items())]
        parameters = inspect.signature(self.tuner.base_fn).parameters
        values = {
            name: _describe(value)
            for name, value in (self.named | self._heuristic_values()).items()
            if name not in ("grid", "warmup")
            and (name in self.tuner.keys or name not in parameters or value is None or "constexpr" in str(parameters[name].annotation))
        }
        types = [(name, str(getattr(self.named[name], "dtype", tensor.dtype))) for name, tensor in self.tensors()]
        return digest("triton 1", self.name, self.source_hash(), compiler, device_name, sorted(values.items()), sorted(types))


def _with_helpers(kernel: Any) -> list[Any]:
    """Returns a kernel's Python function, and those of the Triton functions that it may call."""
    found = [kernel]
    for fn in found:
        names = fn.__code__.co_names
        values = [*(fn.__globals__.get(name) for name in names), *inspect.getclosurevars(fn).nonlocals.values()]
        values += [vars(module).get(name) for module in values if inspect.ismodule(module) for name in names]
        found += {value.fn for value in values if isinstance(value, triton.KernelInterface) and inspect.isfunction(value.fn)} - {*found}
    return found


def _tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _tensors_in(item)
    elif isinstance(base := getattr(value, "base", None), torch.Tensor):  # a TensorDescriptor, or the result of triton.reinterpret
        yield base


def _describe(value: object) -> object:
    if tensors := list(_tensors_in(value)):
        return [list(tensor.shape) for tensor in tensors]
    if isinstance(value, triton.language.constexpr):
        return _describe(value.value)
    if isinstance(value, tuple | list):
        return [_describe(item) for item in value]
    return value.cache_key if isinstance(value, triton.JITFunction) else storable(value)
