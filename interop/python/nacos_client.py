"""Drives the Python Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs."""

import asyncio
import os
import sys

from v2.nacos import (
    ClientConfig,
    ConfigParam,
    ListInstanceParam,
    NacosConfigService,
    NacosException,
    NacosNamingService,
    RegisterInstanceParam,
)

GROUP = "DEFAULT_GROUP"


def say(line: str) -> None:
    print(">", line, flush=True)


async def report(_namespace: str, _group: str, _data_id: str, content: str) -> None:
    say(f"heard {content}")


class Registry:
    """Connects at its first registration."""

    def __init__(self, settings: ClientConfig) -> None:
        self.settings = settings

    async def register(self, service: str, port: int) -> bool:
        self.naming = await NacosNamingService.create_naming_service(self.settings)
        return await self.naming.register_instance(
            RegisterInstanceParam(service_name=service, ip="127.0.0.1", port=port)
        )

    async def find(self, service: str) -> str:
        instances = await self.naming.list_instances(ListInstanceParam(service_name=service, healthy_only=True))
        return ",".join(str(instance.port) for instance in instances)


async def obey(configs: NacosConfigService, registry: Registry, command: str, data_id: str, content: str = "") -> str:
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
        case "register":
            done = await registry.register(data_id, int(content))
        case "find":
            return await registry.find(data_id)
        case _:
            raise ValueError(command)
    return str(done).lower()


async def main(address: str, namespace: str, user: str, password: str) -> None:
    settings = ClientConfig(  # type: ignore[no-untyped-call]
        server_addresses=address, namespace_id=namespace, username=user, password=password
    )
    configs = await NacosConfigService.create_config_service(settings)
    registry = Registry(settings)
    while line := await asyncio.to_thread(sys.stdin.readline):
        try:
            say("ok " + await obey(configs, registry, *line.rstrip("\n").split(" ", 2)))
        except NacosException as error:
            say(f"error {error}")
    # The SDK's tasks outlive cancellation while it is reconnecting.
    os._exit(0)


asyncio.run(main(*sys.argv[1:]))
