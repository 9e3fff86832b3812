"""Usage: URL USER PASSWORD APPLICATION PROFILE.

Prints the configuration that `config-client` loads, a file, and a secret after a round trip.
"""

import json
import sys
from typing import Any

from config import ConfigClient


def main() -> None:
    address, user, password, application, profile = sys.argv[1:]
    login: dict[str, Any] = {"auth": (user, password)}
    client = ConfigClient(address=address, app_name=application, profile=profile, label="main")
    client.get_config(**login)
    banner = client.get_file("banner.txt", **login)
    secret = client.decrypt(client.encrypt("round trip", **login), **login)
    print(json.dumps({"config": client.config, "banner": banner, "secret": secret}))


if __name__ == "__main__":
    main()
