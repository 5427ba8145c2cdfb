"""Each real task as a matrix on disk, made once. A task that cannot be made has a reason instead."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from relpfn.paper.cache import cache_key
from relpfn.paper.suites.protocol import SuiteTask
from relpfn.progress import progress
from relpfn.storage import atomic


def store_matrices(tasks: Sequence[SuiteTask], runs: Path, retry: bool = False) -> dict[SuiteTask, Path | str]:
    """Each task's file, or why it was not run. With `retry`, those that failed before are tried again."""
    folder = runs / "matrices"
    folder.mkdir(parents=True, exist_ok=True)
    paths = {task: folder / f"{cache_key(task.name, task.version)}.npz" for task in tasks}
    with FileLock(folder / "lock"):
        missing = [task for task, path in paths.items() if not path.exists()]
        due = [task for task in missing if retry or not _reason_file(paths[task]).exists()]
        worker = None
        for task in progress(due, "Real tasks", len(due)):
            # In a process of its own, so that a task too large for the machine cannot kill the run.
            worker = worker or ProcessPoolExecutor(1)
            try:
                worker.submit(_flatten, task, paths[task]).result()
            except TerminatedWorkerError:
                worker = None
                _give_up(paths[task], "its process was killed, most likely for want of memory")
            except Exception as error:  # a download can fail in many ways, and the other tasks should still run
                first_line, _, _ = str(error).partition("\n")
                _give_up(paths[task], f"{type(error).__name__}: {first_line[:200]}")
        if worker:
            worker.shutdown()
    return {task: path if path.exists() else _reason_file(path).read_text("utf-8") for task, path in paths.items()}


def _flatten(task: SuiteTask, path: Path) -> None:
    flat = task.load().flatten()
    with atomic(path) as temporary:
        flat.save(temporary)


def _give_up(path: Path, reason: str) -> None:
    _reason_file(path).write_text(f"not run: {reason}", "utf-8")


def _reason_file(path: Path) -> Path:
    return path.with_suffix(".txt")
