"""Drives the Python Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs."""

import asyncio
import os
import sys

from v2.nacos import ClientConfig, ConfigParam, NacosConfigService, NacosException

GROUP = "DEFAULT_GROUP"


def say(line: str) -> None:
    print(">", line, flush=True)


async def report(_namespace: str, _group: str, _data_id: str, content: str) -> None:
    say(f"heard {content}")


async def obey(configs: NacosConfigService, command: str, data_id: str, content: str = "") -> str:
    config = ConfigParam(data_id=data_id, group=GROUP, content=content)
    match command:
        case "get":
            return await configs.get_config(config)
        case "publish":
            done = await configs.publish_config(config)
        case "remove":
            done = await configs.remove_config(config)
        case "listen":
            await configs.add_listener(data_id, GROUP, report)
            done = True
        case _:
            raise ValueError(command)
    return str(done).lower()


async def main(address: str, namespace: str, user: str, password: str) -> None:
    settings = ClientConfig(  # type: ignore[no-untyped-call]
        server_addresses=address, namespace_id=namespace, username=user, password=password
    )
    configs = await NacosConfigService.create_config_service(settings)
    while line := await asyncio.to_thread(sys.stdin.readline):
        try:
            say("ok " + await obey(configs, *line.rstrip("\n").split(" ", 2)))
        except NacosException as error:
            say(f"error {error}")
    # The SDK's tasks outlive cancellation while it is reconnecting.
    os._exit(0)


asyncio.run(main(*sys.argv[1:]))
