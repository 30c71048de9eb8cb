"""Each private name of aiohttp, numba and Beam that we rely on still does what we need of it.

That of Google's client is tested in cluster/test_store_faults.py.
"""

import asyncio
import warnings
from contextlib import AsyncExitStack

import aiohttp
import numba
import numpy as np
import pytest
from support import make_build

from webtext.kernels import code_cache, compiler, compiling, internals, shortcuts
from webtext.pipeline.engine.executors.beam import beam_options
from webtext.pipeline.stages.crawl import connector
from webtext.schemas.errors import UsageError, WebtextError

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"


def talk(answers, client, most_idle=8, hosts=1):
    """Runs `client(session, *urls)` against servers that give these answers, and hang up where one is None.

    Returns its result, and the number of connections.
    """
    connections = []

    async def answer(reader, writer):
        connections.append(writer)
        while await reader.read(1 << 16) and answers and (data := answers.pop(0)):
            writer.write(data)
            if answers[:1] == ["and hang up"]:
                break
        writer.close()

    async def main():
        async with AsyncExitStack() as stack:
            servers = [await asyncio.start_server(answer, "127.0.0.1") for _ in range(hosts)]
            for server in servers:
                stack.callback(server.close)
            session = await stack.enter_async_context(connector.open_session(most_idle, {}))
            ports = (server.sockets[0].getsockname()[1] for server in servers)
            return await client(session, *(f"http://127.0.0.1:{port}/" for port in ports))

    return asyncio.run(main()), len(connections)


async def get(session, *urls):
    return [await (await session.get(url)).read() for url in urls]


def test_aiohttp_repeats_no_request():
    with pytest.raises(aiohttp.ServerDisconnectedError):
        talk([OK, None, OK], lambda session, url: get(session, url, url))


def test_aiohttp_uses_our_parser_of_heads():
    assert talk([OK.replace(b"OK\r\n", b"OK\r\nno colon\r\n")], get) == ([b"hi"], 1)


@pytest.mark.parametrize(("most_idle", "connections"), [(1, 3), (2, 2)])
def test_aiohttp_keeps_only_so_many_idle_connections(most_idle, connections):
    assert talk([OK] * 3, lambda session, a, b: get(session, a, b, b), most_idle, hosts=2)[1] == connections


def test_aiohttp_gives_what_came_of_a_broken_body():
    async def read_late(session, url):
        answer = await session.get(url)
        while not answer.content.exception():
            await asyncio.sleep(0.001)
        return connector.unread(answer)

    assert talk([OK.replace(b": 2", b": 9"), "and hang up"], read_late)[0] == b"hi"


@pytest.mark.parametrize(
    ("owner", "name"), [(aiohttp.BaseConnector, "_release"), (aiohttp.StreamReader, "_buffer")]
)
@pytest.mark.filterwarnings("ignore")
def test_a_crawl_refuses_an_aiohttp_that_lacks_a_name(monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    with pytest.raises(WebtextError, match=f"needs `{name}`"):
        talk([], get)


def answer():
    return 42


def allocate():
    return np.zeros(1)


def test_numba_saves_and_loads_kernels_through_our_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(internals, "_warned", False)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "with numba")
        kernels = [compiling.lean_kernel(answer) for _ in range(2)]
        assert [kernel() for kernel in kernels] == [42, 42]
    assert [sum(kernel.dispatcher.stats.cache_hits.values()) for kernel in kernels] == [0, 1]
    assert len(list(tmp_path.glob("answer-*.kernel"))) == 1


def test_a_numba_with_its_cache_elsewhere_gives_a_warning(monkeypatch):
    del (dispatcher := numba.njit(answer))._cache
    monkeypatch.setattr(
        numba, "njit", lambda function=None, **_: dispatcher if function else lambda _: dispatcher
    )
    code_cache._check_numba.cache_clear()
    monkeypatch.setattr(internals, "_warned", False)
    with pytest.warns(RuntimeWarning, match="each process compiles its own kernels"):
        compiler.keep_on_disk(dispatcher, answer)


def test_numba_counts_no_references_in_a_lean_kernel():
    kernel = compiling.lean_kernel(allocate).dispatcher
    flags = numba.core.compiler.Flags()
    kernel.targetdescr.options.parse_as_flags(flags, kernel.targetoptions)  # refuses an unknown option
    assert not flags.nrt and flags.no_cfunc_wrapper


def test_numba_lets_us_take_our_shortcuts():
    assert compiler._choose_compiler() == (shortcuts.KernelCompiler, shortcuts.register_inlined)


def test_beam_tells_us_its_options(tmp_path):
    given = ["--job_endpoint=localhost:1", "--environment_type=LOOPBACK", "--num_workers=3"]
    options = beam_options.for_cluster(make_build(tmp_path), beam_options.PORTABLE, given)
    assert beam_options.values(options).num_workers == 3
    with pytest.raises(UsageError, match="--num_wrokers is not an option"):
        beam_options.for_cluster(make_build(tmp_path), beam_options.PORTABLE, [*given, "--num_wrokers=3"])


def test_the_options_that_beam_would_log_still_have_the_names_that_we_refuse():
    from apache_beam.options.pipeline_options import PipelineOptions

    assert set(beam_options._REFUSED) <= PipelineOptions([]).get_all_options().keys()


def test_beams_internal_pickler_takes_a_closure():
    from apache_beam.internal import cloudpickle_pickler

    number = 7
    assert cloudpickle_pickler.loads(cloudpickle_pickler.dumps(lambda: number))() == 7
