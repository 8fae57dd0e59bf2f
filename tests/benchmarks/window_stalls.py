"""How long the window ever stops answering, how quickly Cancel acts, and what closing leaves behind.

    xvfb-run -a python tests/benchmarks/window_stalls.py [STUDY]

Each part runs in a process of its own. The first two start with an empty cache of compiled code.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STARTED = time.perf_counter()
LIMITS_MS = {"loading": 500, "compiling": 500, "sampling": 100, "showing results": 500}


class Bench:
    """The real window, with a timer that should tick every 2 ms."""

    def __init__(self, folder, study):
        from obverse.gui.shell.application import create_application

        self.application = create_application()

        from PySide6.QtCore import Qt, QTimer

        from obverse.gui.shell.main_window import MainWindow
        from obverse.gui.shell.recent import RecentStudies

        self.window = MainWindow(RecentStudies(folder / "window.ini"))
        self.window.show()
        self.application.processEvents()
        self.first_window = time.perf_counter() - STARTED
        self.study, self.phase, self.stalls, self.stage = study, "loading", {}, ""
        self.last = time.perf_counter()
        self.timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self.tick)
        self.timer.start()

    def tick(self):
        now = time.perf_counter()
        self.stalls[self.phase] = max(self.stalls.get(self.phase, 0), 1000 * (now - self.last))
        self.last = now

    def until(self, condition):
        from PySide6.QtCore import QEventLoop

        loop = QEventLoop()
        connection = self.timer.timeout.connect(lambda: condition() and loop.quit())
        loop.exec()
        self.timer.disconnect(connection)

    def pause(self, seconds):
        end = time.perf_counter() + seconds
        self.until(lambda: time.perf_counter() > end)

    def load(self):
        self.window.open_study(self.study)
        self.until(lambda: self.window.view is not None and not self.window.view.document.checking)
        view = self.window.view
        assert view.document.problem is None, view.document.problem
        view.document.work.path = None  # a stored fit would leave nothing to measure
        view.runner.progressed.connect(lambda progress: setattr(self, "stage", progress.stage))
        view.runner.finished.connect(lambda _: setattr(self, "phase", "showing results"))
        return view

    def start_sampling(self, changes):
        view = self.window.view
        view.document.update(changes)
        self.stage = ""
        view.run()
        self.until(lambda: view.run_panel.bar.value() > 0 or not view.runner.running)
        assert view.runner.running, "the run ended before it could be watched"

    def close(self):
        from obverse.gui.shell.application import finish

        self.window.view.shut()
        self.window.hide()
        print(time.time(), flush=True)
        sys.exit(finish(0))


def working():
    import threading

    return any(thread.name == "obverse-job" for thread in threading.enumerate())


def stalls(bench):
    view = bench.load()
    loaded = time.perf_counter() - STARTED
    bench.phase = "compiling"
    bench.until(lambda: not working())
    print(f"First window after {bench.first_window:.2f} s, study checked after {loaded:.1f} s, ", end="")
    print(f"sampler compiled after {time.perf_counter() - STARTED:.0f} s")
    for seed in (1, 2, 3):
        bench.phase = "sampling"
        view.document.set("seed", seed)
        view.run()
        bench.until(lambda: not view.runner.running)
        assert view.runner.result is not None and not view.runner.outdated, view.notice.text()
        bench.pause(1)
    for phase, limit in LIMITS_MS.items():
        longest = bench.stalls[phase]
        print(f"Longest stall while {phase}: {longest:.0f} ms (limit {limit}){' TOO LONG' * (longest > limit)}")

    bench.start_sampling({"model.trees": 500, "model.chains": 16})
    bench.pause(0.3)
    pressed = time.perf_counter()
    view.run_panel.cancel_button.click()
    freed = time.perf_counter() - pressed
    bench.until(lambda: not working())
    stopped = time.perf_counter() - pressed
    print(
        f"Cancel: window free after {1000 * freed:.0f} ms, sampler stopped after {1000 * stopped:.0f} ms (limit 1000)"
    )
    bench.close()


def while_compiling(bench):
    bench.load().run()
    bench.pause(2)
    assert working()
    bench.close()


def while_sampling(bench):
    bench.load()
    bench.start_sampling({"model.trees": 500, "model.chains": 16})
    bench.close()


def while_pymc_bart_samples(bench):
    bench.load()
    bench.start_sampling({"model.sampler": "pymc-bart"})
    bench.close()


def processes_in(session):
    listing = subprocess.run(["ps", "-o", "stat=", "-s", str(session)], capture_output=True, text=True, check=False)
    return sum(not state.startswith("Z") for state in listing.stdout.split())


def main():
    from obverse.engine.analyses.catalogue import find_analysis
    from obverse.engine.analyses.examples import example_study

    study = sys.argv[1] if len(sys.argv) > 1 else str(example_study(find_analysis("risk")))
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        for part, cache in (
            (while_compiling, "abandoned"),
            (stalls, "kept"),
            (while_sampling, "kept"),
            (while_pymc_bart_samples, "kept"),
        ):
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/{cache}"}
            command = [sys.executable, __file__, "--part", part.__name__, folder, study]
            child = subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
            )
            *lines, closed = child.communicate()[0].splitlines()
            assert child.returncode == 0, f"{part.__name__} ended with status {child.returncode}"
            when = "when idle" if part is stalls else part.__name__.replace("_", " ")
            ended = f"Closing {when}: {time.time() - float(closed):.1f} s, {processes_in(child.pid)} processes left"
            print(*lines, ended, sep="\n", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--part"]:
        globals()[sys.argv[2]](Bench(Path(sys.argv[3]), Path(sys.argv[4])))
    else:
        main()
