"""One study's waits through Python or the window, in a process of its own. `everything.py` starts it."""

import json
import sys
import time
from contextlib import contextmanager
from pathlib import Path

WAITS = {}
EXPORTS = {"figures": ("png", "pdf", "svg", "tiff"), "tables": ("csv", "xlsx"), "report": ("html", "pdf")}


@contextmanager
def timed(name):
    start = time.perf_counter()
    yield
    WAITS[name] = time.perf_counter() - start


def python(path, out, repeat):
    from obverse import engine

    with timed("open, cold"):
        study = engine.load_study(path)
        study.analysis.steps.prepare(study, engine.Task())
    with timed("run, cold"):
        result = engine.run_study(study, out / "work")
    with timed("export, cold"):
        engine.export_result(result, out / "all")
    with timed("open, warm"):
        study.analysis.steps.prepare(engine.load_study(path), engine.Task())
    with timed("import a table, warm"):
        assert len(engine.read_table(max(study.input_files(), key=lambda file: file.stat().st_size)).frame)
    if repeat:
        with timed("run, warm"):
            engine.run_study(study)
    with timed("reopen, warm"):
        engine.run_study(engine.load_study(path), out / "work")
    with timed("export, warm"):
        engine.export_result(result, out / "again")
    nothing = dict.fromkeys(EXPORTS, ())
    with timed("export: disclosure alone"):
        engine.export_result(result, out / "none", engine.ExportSettings(**nothing))
    for key, kinds in EXPORTS.items():
        for kind in kinds:
            with timed(f"export: {kind} {key} alone"):
                engine.export_result(result, out / f"{key}-{kind}", engine.ExportSettings(**nothing | {key: (kind,)}))


def window(path, out, repeat):
    with timed("first window"):
        from obverse.gui.shell.application import create_application, finish

        application = create_application()

        from PySide6.QtCore import QEventLoop, QTimer
        from PySide6.QtWidgets import QFileDialog

        from obverse.gui.session.background import Worker
        from obverse.gui.shell.main_window import MainWindow
        from obverse.gui.shell.recent import RecentStudies

        frame = MainWindow(RecentStudies(out / "window.ini"))
        frame.show()
        application.processEvents()

    def settle():
        loop, timer, busy = QEventLoop(), QTimer(interval=20), []

        def quiet():
            # Searching for workers at every tick would itself slow them down.
            if frame.view is None or frame.view.document.checking or any(one.busy for one in busy):
                return False
            busy[:] = [one for one in frame.view.findChildren(Worker) if one.busy]
            return not busy

        timer.timeout.connect(lambda: quiet() and loop.quit())
        timer.start()
        loop.exec()
        frame.repaint()

    def run(name):
        with timed(name):
            frame.view.run()
            settle()
        assert frame.view.runner.result is not None, frame.view.notice.text()

    with timed("open, cold"):
        frame.open_study(path)
        settle()
    run("run, cold")
    results, slowest = frame.view.results, 0.0
    for chart in results.result.charts:
        start = time.perf_counter()
        results.show_chart(chart.name)
        application.processEvents()
        frame.repaint()
        slowest = max(slowest, time.perf_counter() - start)
    WAITS["redraw the slowest figure"] = slowest
    for state in ("cold", "warm"):
        QFileDialog.getExistingDirectory = lambda *_, state=state: str(out / state)
        with timed(f"export, {state}"):
            frame.view.go_to("Export")
            settle()
            frame.view.export.button.click()
            settle()
        assert frame.view.export.status.kind == "pass", frame.view.export.status.text()
    frame.close_study()
    with timed("reopen, warm"):
        frame.open_study(path)
        settle()
    assert frame.view.runner.result is not None
    frame.view.document.work.purge()
    if repeat:
        run("run, warm")
        frame.view.document.work.purge()
    frame.close()
    return lambda: finish(0)


if __name__ == "__main__":
    interface, study_path, folder, again = sys.argv[1:]
    ending = globals()[interface](Path(study_path), Path(folder), again == "True")
    print(json.dumps(WAITS), flush=True)
    sys.exit(ending() if ending else 0)
