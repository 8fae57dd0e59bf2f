"""Jobs run off the window's thread, and only the latest one is heard from."""

import gc
import threading

import pytest

from obverse.engine.base.errors import InputError
from obverse.gui.session.background import Worker, stop_jobs


@pytest.fixture
def worker(qapp):
    worker = Worker()
    yield worker
    assert stop_jobs(10)


def test_the_job_runs_elsewhere_and_reports_back_here(qtbot, worker):
    heard = []
    worker.start(lambda _: threading.get_ident(), lambda job: heard.append((job, threading.get_ident())), pytest.fail)
    assert worker.busy
    qtbot.waitUntil(lambda: not worker.busy)
    ((job, callback),) = heard
    assert job != callback == threading.get_ident()


def test_a_replaced_job_is_cancelled_and_never_delivered(qtbot, worker):
    release, heard, cancelled = threading.Event(), [], []

    def stubborn(task):
        release.wait(10)
        cancelled.append(task.cancelled)
        return "old"

    worker.start(stubborn, heard.append, heard.append)
    worker.start(lambda _: "new", heard.append, heard.append)
    release.set()
    qtbot.waitUntil(lambda: bool(cancelled) and not worker.busy)
    qtbot.wait(80)
    assert (heard, cancelled) == (["new"], [True])


def test_progress_is_throttled_to_the_latest(qtbot, worker):
    release, heard = threading.Event(), []

    def chatty(task):
        for step in range(20_001):
            task.report("Counting", step / 20_000)
        release.wait(10)

    worker.progressed.connect(heard.append)
    worker.start(chatty, lambda _: None, pytest.fail)
    qtbot.waitUntil(lambda: bool(heard) and heard[-1].fraction == 1)
    release.set()
    assert len(heard) < 200


def test_bad_input_arrives_as_it_was_raised(qtbot, worker):
    problem, heard = InputError("No such column.", "cases.exposure"), []

    def refuse(_):
        raise problem

    worker.start(refuse, pytest.fail, heard.append)
    qtbot.waitUntil(lambda: heard == [problem])


def test_a_fault_gives_plain_words_without_cell_values_and_reaches_the_exception_hook(qtbot, worker):
    heard = []
    with qtbot.captureExceptions() as raised:
        worker.start(lambda _: {}["a patient's name"], pytest.fail, heard.append)
        qtbot.waitUntil(lambda: bool(heard))
    assert "KeyError" in heard[0].message and "patient" not in heard[0].message
    assert [kind for kind, _, _ in raised] == [KeyError]


def test_garbage_is_collected_only_on_the_windows_thread(qtbot, worker):
    threads = []

    def note(*_):
        threads.append(threading.get_ident())

    gc.callbacks.append(note)
    try:
        kept = []
        worker.start(lambda _: [[] for _ in range(100_000)], kept.append, pytest.fail)
        qtbot.waitUntil(lambda: not worker.busy and threading.get_ident() in threads)
    finally:
        gc.callbacks.remove(note)
    assert set(threads) == {threading.get_ident()}
