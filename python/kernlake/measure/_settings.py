"""What a sitting was asked to time, and how. Each field has the name of its flag."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    precision: str
    # The folder that holds the levels.
    problems: str
    # The two that the published hosts have.
    mode: list[str] = field(default_factory=lambda: ["torch", "torch-compile-inductor"])
    # Empty means those of `DEFAULT_LEVELS` that the checkout has.
    level: list[str] = field(default_factory=list)
    only: str | None = None
    device: str = "cuda:0"
    trials: int = 100
    warmups: int = 5
    timeout: int = 600


# As KernelBench's own script. Level 4 downloads large models.
DEFAULT_LEVELS = ("level1", "level2", "level3")
