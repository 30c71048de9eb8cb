import subprocess
import sys

import pytest

# The event alone, as a socket would raise it, so that nothing is sent even if the guard is broken.
EVENTS = [
    "'socket.getaddrinfo', 'example.invalid', 443, 0, 0, 0",
    "'socket.connect', None, ('192.0.2.1', 80)",
]


@pytest.mark.parametrize("event", EVENTS)
def test_other_addresses_are_refused_here_and_in_child_processes(event, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPBACK_ONLY", str(tmp_path / "attempts"))
    with pytest.raises(PermissionError):
        eval(f"sys.audit({event})")
    assert subprocess.run(
        [sys.executable, "-c", f"import sys; sys.audit({event})"], capture_output=True
    ).returncode
    assert len((tmp_path / "attempts").read_text().splitlines()) == 2
