"""Servers, clocks, wrk and the table of results."""

import http.client
import json
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import psutil

from app.workers import allocators
from tests.servers import Server, wait_until

KEY = "benchmark"
RUNS = 3  # Of each side, unless a suite needs more.
SETTLE_SECONDS = 0.15  # BLAS's threads spin for a while after their work, which would slow the next side.
HEADERS = {"Authorization": f"Bearer {KEY}"}
# For tables of ten times the usual size.
ROOMY = {"max_body_bytes": 2**31, "worker_memory_bytes": 12 * 2**30}
SERVER_CORE, CLIENT_CORE = ["taskset", "-c", "0"], ["taskset", "-c", "1"]
CHECKED = """
local headers = {["Content-Type"] = "application/json", ["Authorization"] = "Bearer %(key)s"}
local requests, expected, threads, turn = {}, {}, {}, 0
wrong = 0
function init()
  for body in io.lines("%(folder)s/bodies") do table.insert(requests, wrk.format("POST", nil, headers, body)) end
  for answer in io.lines("%(folder)s/answers") do expected[answer] = true end
end
function request() turn = turn %% #requests + 1; return requests[turn] end
function setup(thread) table.insert(threads, thread) end
function response(status, headers, body) if status ~= 200 or not expected[body] then wrong = wrong + 1 end end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"rate": %%f, "p99": %%f, "wrong": %%d}', summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000, threads[1]:get("wrong") + e.connect + e.read + e.write + e.timeout))
end
"""


def show(path, ours, peer="", ratio=None, target="", met=None):
    verdict = {None: "", True: "met", False: "MISSED"}[None if met is None else bool(met)]
    digits = 2 if ratio and ratio % 1 >= 0.95 else 1  # So that a near miss does not read as its target.
    print(
        f"| {path} | {ours} | {peer} | {'' if ratio is None else f'{ratio:.{digits}f}×'} | {target} | {verdict} |",
        flush=True,
    )


def show_lead(path, ours, peers, target=None, digits=2):
    """Our seconds beside those of the fastest of `peers`, which are by name."""
    name = min(peers, key=peers.get)
    lead = peers[name] / ours
    verdict = () if target is None else (f"{target}×", lead >= target)
    show(path, f"{ours:.{digits}f} s", f"{peers[name]:.{digits}f} ({name})", lead, *verdict)


def best(work, repeats=RUNS):
    """The shortest time of several runs, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def in_turns(works, rounds=RUNS):
    """By name: the median time of each piece of work, and its last result. Each runs once a round."""
    times, results = {name: [] for name in works}, {}
    for _ in range(rounds):
        for name, work in works.items():
            time.sleep(SETTLE_SECONDS)
            seconds, results[name] = best(work, 1)
            times[name].append(seconds)
    return {name: statistics.median(own) for name, own in times.items()}, results


def request(port, path, body=None, *, accept="*/*", verb=None, **query):
    """Through http.client, which spends least on a large body."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=1800)
    headers = HEADERS | {"Accept": accept, "Content-Type": "application/json"}
    verb = verb or ("GET" if body is None else "POST")
    connection.request(verb, path + "?" * bool(query) + urlencode(query), body, headers)
    response = connection.getresponse()
    answer = response.read()
    connection.close()
    assert response.status < 300, answer[:500]
    return answer


def train(server, body, model="m", **options):
    options |= {} if "formula" in options else {"target": "y"}
    return json.loads(request(server.port, "/train", body, model=model, **options))


@contextmanager
def oddsmith(*, pinned=False, **settings):
    """With keys and metrics on, and otherwise the default of any setting not given."""
    with tempfile.TemporaryDirectory() as folder:
        # An empty `monitor_seconds` is the default; tests turn it off.
        server = Server(folder, admin_keys=KEY, monitor_seconds="", **settings)
        for variable in (allocators.GLIBC_VARIABLE, allocators.POLARS_VARIABLE):  # A server sets its workers' own.
            server.environment.pop(variable, None)
        server.command = SERVER_CORE * pinned + server.command
        with server:
            yield server


@contextmanager
def process(command, port, probe, **options):
    def answers():
        assert child.poll() is None, f"{command} did not start"
        try:
            return request(port, probe) is not None
        except (OSError, AssertionError):
            return False

    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        wait_until(answers, 120, 0.2)
        yield
    finally:
        child.terminate()
        child.wait()


def wrk(port, path, body, check, *, seconds=5, connections=16, pinned=True):
    """Requests a second and p99 in ms, for one body or a list of them in rotation, each a line of JSON.

    `check` passes each body's first answer, and every timed answer must be one of those.
    """
    bodies = body if isinstance(body, list) else [body]
    answers = [request(port, path, each) for each in bodies]
    for answer in answers:
        check(json.loads(answer))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bodies").write_bytes(b"\n".join(bodies))
        Path(folder, "answers").write_bytes(b"\n".join(answers))
        Path(folder, "script").write_text(CHECKED % {"folder": folder, "key": KEY})
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", f"-s{folder}/script"]
        out = subprocess.check_output([*CLIENT_CORE * pinned, *command, f"http://127.0.0.1:{port}{path}"], text=True)
    result = json.loads(out.splitlines()[-1])
    assert not result["wrong"], out
    return result


@contextmanager
def meanwhile(work):
    """Repeat `work` back to back while the block runs. Yields its results so far."""
    stop, results, failures = threading.Event(), [], []

    def repeat():
        try:
            while not stop.is_set():
                results.append(work())
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield results
    finally:
        stop.set()
        thread.join()
    assert not failures, failures


def megabytes(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def worker_peak(server):
    """The most memory that any of the server's workers has held, in MB."""
    return max(megabytes(child.pid, "VmHWM") for child in psutil.Process(server.process.pid).children())
