"""Installs conda-forge packages into a prefix: conda_install.py PREFIX PACKAGE..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, *packages: str) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# The library's native threads can crash an orderly interpreter shutdown.
os._exit(0)
