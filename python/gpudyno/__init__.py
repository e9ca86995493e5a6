"""Tune Triton kernels and Python functions, and query what gpudyno has recorded.

This is a client of the gpudyno binary, which does the searching and the storing. Importing it needs only the standard
library. The manual is docs/python.md.
"""

from gpudyno._autotune import autotune, patch_triton
from gpudyno._binary import Error
from gpudyno._queries import analyze, best, sql
from gpudyno._tune import Result, tune

__all__ = ["Error", "Result", "analyze", "autotune", "best", "patch_triton", "sql", "tune"]
