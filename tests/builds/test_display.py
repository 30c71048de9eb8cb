from support import given

from webtext import display


def test_time_spent_compiling_is_named_and_left_out_of_the_estimate(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(display.time, "monotonic", lambda: now[0])
    with display.show_progress() as progress:
        progress.phase_started(given("extract"), 0, 1)
        progress.compiling(1)
        now[0] += 60
        progress.advance(0, 0, 0.0)
        progress.compiling(-1)
        now[0] += 12
        progress.advance(0, 120, 0.5)
    assert capsys.readouterr().err.splitlines() == [
        "extract: 0%  compiling kernels, which only the first run does",
        "extract: 50%  120 documents, 10/s, 0:00:12 left",
    ]
