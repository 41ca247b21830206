"""`python -m kernlake.measure` times a KernelBench checkout's modules, and writes its timing files.

The command's own process never imports PyTorch. It hands one task at a time to a worker process
(`_supervisor`, `_worker`), so a crash or a hang costs only that task. Each entry is saved in a hidden folder
as it comes (`_sitting`), where `kernlake run` does not look. When the last is in, all are merged into the
timing files (`_timing_file`). `_protocol` and `_devices` hold what is timed and how, and run in the worker.
"""
