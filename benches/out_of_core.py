"""Decodes a Zarr array much larger than its workers' memory: python -m benches.out_of_core"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import minrisk as mr
import minrisk.dask
import numpy as np
import zarr
from distributed import Client, LocalCluster

from .machine import _cpu, proc_field

CLASSES = 20
CHUNK_ROWS = 200_000
CHUNK_BYTES = CHUNK_ROWS * CLASSES * 4
SPILLS = ("disk-write", "count")
LOSS = np.random.default_rng(0).uniform(size=(CLASSES, CLASSES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4, help="written to a temporary folder")
    parser.add_argument("--memory-limit", default="400MB", help="of each of the two workers")
    options = parser.parse_args()
    chunks = max(round(options.gigabytes * 1e9 / CHUNK_BYTES), 1)
    with (
        tempfile.TemporaryDirectory() as name,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=options.memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=name,
        ) as cluster,
        Client(cluster) as client,
    ):
        print(f"{_cpu()}, {os.cpu_count()} logical CPUs; dask {dask.__version__}")
        print(f"input: {chunks * CHUNK_BYTES / 1e9:.1f} GB; two workers of {options.memory_limit}")
        measure(client, Path(name), chunks)


def measure(client: Client, folder: Path, chunks: int) -> None:
    stored = write_input(folder / "logits", chunks)
    logits = da.from_zarr(stored)
    workers = client.run(os.getpid)
    client.run(exec, "import minrisk.dask, zarr")
    print(f"peak memory of each worker, idle: {peaks(client)}")
    print(f"reading and summing: {timed(logits.sum()):.1f} s")
    action, risk = minrisk.dask.decode(logits, LOSS, kind="logits")
    outputs = [create(folder / name, part) for name, part in (("action", action), ("risk", risk))]
    writes = da.store([action, risk], outputs, lock=False, compute=False)
    print(f"reading, decoding and writing: {timed(writes):.1f} s")
    print(f"peak memory of each worker: {peaks(client)}")
    spilled = client.run(lambda dask_worker: dask_worker.data.cumulative_metrics.get(SPILLS, 0))
    print(f"results spilled to disk: {sum(spilled.values()):.0f}")
    if client.run(os.getpid) != workers:
        raise SystemExit("a worker ran out of memory and was restarted")
    for chunk in {0, chunks // 2, chunks - 1}:
        expected = mr.decode(stored.blocks[chunk], LOSS, kind="logits")
        for output, values in zip(outputs, expected, strict=True):
            np.testing.assert_array_equal(output.blocks[chunk], values)
    print("the first, middle and last chunks equal minrisk.decode's")


def write_input(path: Path, chunks: int) -> Any:
    stored = create(path, da.empty((chunks * CHUNK_ROWS, CLASSES), dtype="f4"))
    # Windows of one random array differ, and are far quicker to make than new numbers.
    pool = 2 * np.random.default_rng(1).standard_normal((CHUNK_ROWS + chunks, CLASSES), "f4")
    for chunk in range(chunks):
        stored.blocks[chunk] = pool[chunk : chunk + CHUNK_ROWS]
    return stored


def create(path: Path, like: Any) -> Any:
    chunks = (CHUNK_ROWS, *like.shape[1:])
    return zarr.create_array(
        path, shape=like.shape, dtype=like.dtype, chunks=chunks, compressors=None
    )


def timed(work: Any) -> float:
    start = time.perf_counter()
    dask.compute(work)
    return time.perf_counter() - start


def peaks(client: Client) -> str:
    fields = client.run(proc_field, "self/status", "VmHWM").values()
    sizes = (f"{int(field.split()[0]) * 1024 / 1e6:.0f} MB" for field in fields if field)
    return ", ".join(sizes) or "needs Linux"


if __name__ == "__main__":
    main()
