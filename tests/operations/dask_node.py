"""A Dask scheduler and one worker, with every port on the loopback address: `python dask_node.py PORT`."""

import asyncio
import sys

import dask
from distributed import Scheduler, Worker


async def main(port):
    dask.config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []})
    quiet = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with Scheduler(port=port, **quiet) as scheduler, Worker(scheduler.address, nthreads=2, **quiet):
        print("ready", flush=True)
        await scheduler.finished()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
