import json
from pathlib import Path


def test_kernels_compile_in_other_processes_and_a_crash_there_costs_one_trial(start):
    program = start(Path(__file__).with_name("without_gpu.py").read_text(), TRITON_INTERPRET="0")
    assert json.loads(program.communicate()[0]) == {
        "best": 4,
        "compiled_here": [],
        "trials": {
            "gated ok": 3,
            "gated compile_failed CompilationError": 4,
            "gated compile_failed the compiler crashed with status -9": 1,
        },
    }
