"""Query a kernlake dataset, and get Arrow back. The `kernlake` binary does all the work."""

from typing import TYPE_CHECKING

from kernlake._binary import KernlakeError, KernlakeWarning, find_binary

__all__ = ["KernlakeError", "KernlakeWarning", "find_binary", "sql"]

if TYPE_CHECKING:
    from kernlake._sql import sql
else:
    # `sql` needs pyarrow, which can break PyTorch's import when it comes first. `kernlake.measure` and
    # `kernlake.describe` run this file too, so `sql` is imported when it is first used.

    def __getattr__(name: str) -> object:
        if name != "sql":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from kernlake._sql import sql

        return sql

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
