"""Installs one conda-forge package into a folder, on a machine with no conda client."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(package: str, prefix: str) -> None:
    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(sys.argv[1], sys.argv[2]))
