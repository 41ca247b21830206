"""The ways of running a module that the binary knows, and the names of their timing files."""

from dataclasses import dataclass

# The binary reads these precisions from the end of a file's name, so one host can have several.
_PRECISIONS_IN_NAMES = ("tf32", "bf16", "fp16")


@dataclass(frozen=True)
class Mode:
    name: str
    file_stem: str
    # The arguments of `torch.compile`. Eager has no backend.
    backend: str | None = None
    compile_mode: str | None = None

    def file_name(self, precision: str) -> str:
        ending = f"_{precision}" if precision in _PRECISIONS_IN_NAMES else ""
        return f"baseline_time_{self.file_stem}{ending}.json"


def _inductor(name: str, compile_mode: str) -> Mode:
    return Mode(name, f"torch_compile_inductor_{compile_mode}", "inductor", compile_mode)


MODES = {
    mode.name: mode
    for mode in [
        Mode("torch", "torch"),
        _inductor("torch-compile-inductor", "default"),
        _inductor("torch-compile-inductor-reduce-overhead", "reduce-overhead"),
        _inductor("torch-compile-inductor-max-autotune", "max-autotune"),
        _inductor("torch-compile-inductor-max-autotune-no-cudagraphs", "max-autotune-no-cudagraphs"),
        Mode("torch-compile-cudagraphs", "torch_compile_cudagraphs", "cudagraphs"),
    ]
}
