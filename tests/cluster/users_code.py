"""A user's step and score. The tests copy this file to the driver's folder, where no worker looks."""

import os
from urllib.request import urlopen

import pyarrow.compute as pc


def commas(documents):
    _tell_the_test("step")
    return {"commas": pc.count_substring(documents["text"], ",")}


def length(documents):
    _tell_the_test("score")
    return pc.utf8_length(documents["text"])


def _tell_the_test(name):
    if host := os.environ.get("TEST_HOST"):
        urlopen(f"{os.environ['TEST_CALLS']}/call/{name}/{host}").close()
