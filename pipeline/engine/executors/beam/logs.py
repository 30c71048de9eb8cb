"""Keeps Beam's log out of the user's terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_beam() -> Iterator[None]:
    """Beam writes to the root logger too, which would install a handler."""
    beam_log, mute = logging.getLogger("apache_beam"), logging.NullHandler()
    level = beam_log.level
    beam_log.setLevel(logging.CRITICAL)
    logging.root.addHandler(mute)
    try:
        yield
    finally:
        logging.root.removeHandler(mute)
        beam_log.setLevel(level)
