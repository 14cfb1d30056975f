"""Throughput, latency and memory of `samediff serve`: `python -m benchmarks.serving`.

The clients share the machine with the server, so they do little: each is a connection on one event
loop, which sends a prepared request as soon as it has checked the reply to its last.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from samediff import MultiLayerNetwork, nn

FEATURES, CLASSES, REQUESTS_EACH = 32, 10, 8


def save_model(path, widths):
    """Save a perceptron, and return a function that computes the same in NumPy."""
    layers = [*(nn.Dense(width, activation="tanh") for width in widths), nn.Output(CLASSES)]
    net = MultiLayerNetwork(nn.VectorInput(FEATURES), layers, seed=0)
    net.save(path)

    def reference(x):
        for index in range(len(layers)):
            x = x @ net.param_table[f"{index}_W"] + net.param_table[f"{index}_b"]
            x = np.tanh(x) if index < len(widths) else np.exp(x)
        return x / x.sum(1, keepdims=True)

    return reference, net.num_params


def prepared(reference, clients):
    """For each client, requests that no other sends, each with the probabilities that it is due."""
    rows = np.random.default_rng(0).normal(size=(clients * REQUESTS_EACH, FEATURES)).round(3)
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    bodies = (json.dumps(row).encode() for row in rows.tolist())
    pairs = [*zip((head % len(x) + x for x in bodies), reference(rows).tolist(), strict=True)]
    return [pairs[client::clients] for client in range(clients)]


@contextmanager
def server(path, *options):
    command = [sys.executable, "-m", "samediff", "serve", path, "--port", "0", *options]
    environment = {name: x for name, x in os.environ.items() if name != "SAMEDIFF_TOKEN"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            for line in process.stderr:
                if found := re.match(r"Serving .*:(\d+),", line):
                    yield int(found[1]), psutil.Process(process.pid)
                    return
                print(line, end="", file=sys.stderr)
            raise SystemExit("The server did not start.")
        finally:
            process.terminate()


async def load(port, scripts, *, requests=float("inf"), seconds=float("inf")):
    """The requests a second, and the latency of each. A wrong reply stops the run."""
    latencies, sent, start = [], 0, time.perf_counter()

    async def client(script):
        nonlocal sent
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        turn = 0
        while sent < requests and (before := time.perf_counter()) < start + seconds:
            request, expected = script[turn % len(script)]
            sent, turn = sent + 1, turn + 1
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            latencies.append(time.perf_counter() - before)
            if not head.startswith(b"HTTP/1.1 200"):
                raise SystemExit(f"A request was refused: {body.decode()}")
            found = json.loads(body)["predictions"][0]["probabilities"].values()
            if any(abs(a - b) > 1e-4 for a, b in zip(found, expected, strict=True)):
                raise SystemExit(f"A reply is not its request's: {body.decode()}")
        writer.close()

    await asyncio.gather(*map(client, scripts))
    return len(latencies) / (time.perf_counter() - start), latencies


def row(title, clients, rate, latencies):
    p50, p99 = 1000 * np.percentile(latencies, [50, 99])
    print(f"| {title} | {clients} | {rate:,.0f} | {p50:.1f} | {p99:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--width", type=int, default=2048, help="of the large model's 6 layers")
    parser.add_argument("--seconds", type=float, default=6, help="for each row")
    parser.add_argument("--requests", type=int, default=100_000, help="for the memory")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print("| Model | Clients | Requests a second | p50, ms | p99, ms |\n|-|-|-|-|-|")
        path, rates = Path(folder, "model.samediff"), {}
        reference, size = save_model(path, [args.width] * 6)
        scripts = prepared(reference, args.clients)
        for title, options in {"`--max-batch 1`": ("--max-batch", "1"), "batched": ()}.items():
            with server(path, *options) as (port, _):
                asyncio.run(load(port, scripts, seconds=args.seconds / 6))
                for some in ([] if options else [scripts[:1]]) + [scripts]:
                    rates[title], latencies = asyncio.run(load(port, some, seconds=args.seconds))
                    row(f"{size:,} parameters, {title}", len(some), rates[title], latencies)
        reference, size = save_model(path, [64])
        scripts, fifth = prepared(reference, args.clients), args.requests // 5
        with server(path) as (port, process):
            asyncio.run(load(port, scripts, requests=fifth // 20))
            memory, runs = [process.memory_info().rss], []
            for _ in range(5):
                runs.append(asyncio.run(load(port, scripts, requests=fifth)))
                memory.append(process.memory_info().rss)
        rate = 5 / sum(1 / rate for rate, _ in runs)
        row(f"{size:,} parameters, batched", args.clients, rate, [x for _, x in runs])
    unbatched, batched = rates.values()
    print(
        f"\nBatching gives {batched / unbatched:.1f} times the throughput. With the small model:\n"
    )
    print("| Requests |", " | ".join(f"{fifth * n:,}" for n in range(6)), "|\n" + "|-" * 7 + "|")
    print("| Resident memory, MiB |", " | ".join(f"{x / 2**20:.1f}" for x in memory), "|")


if __name__ == "__main__":
    main()
