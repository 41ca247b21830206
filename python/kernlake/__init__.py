"""Query a kernlake dataset, and get Arrow back. The `kernlake` binary does all the work."""

from kernlake._binary import KernlakeError, KernlakeWarning, find_binary
from kernlake._sql import sql

__all__ = ["KernlakeError", "KernlakeWarning", "find_binary", "sql"]
