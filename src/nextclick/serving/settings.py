"""The service's settings. The command line reads this file, so it imports nothing slow."""

import ipaddress
import math
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from nextclick.errors import InputError, whole_number
from nextclick.storage.store import Store

SHORTEST_KEY = 16


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def origin_of(address: str) -> str:
    """A site's address, as browsers write it in the Origin header."""
    with suppress(ValueError):
        parts = urlsplit(address.strip().lower())
        usual_port = {"http": 80, "https": 443}.get(parts.scheme)
        is_bare = not (parts.path.strip("/") or parts.query or set("*@, ") & set(parts.netloc))
        if usual_port and parts.hostname and is_bare:
            host = parts.hostname.encode("idna").decode()
            port = "" if parts.port in (None, usual_port) else f":{parts.port}"
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"
    raise InputError(
        f"--allow-origin takes one site with no path, such as https://shop.example, not {address!r}"
    )


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    """The address to listen on. Any but a loopback one needs both keys."""

    port: int = 8000
    """0 takes a free port."""

    api_key: str | None = field(default=None, repr=False)
    """For recommendations, clicks and metrics. The environment keeps it out of `ps`."""

    admin_key: str | None = field(default=None, repr=False)
    """For items, erasure and the console."""

    open_serenade: bool = False
    """Let Serenade's route be used without a key."""

    allow_origin: tuple[str, ...] = ()
    """A site whose pages may use the public routes, such as https://shop.example. Needs keys."""

    public_rate: int = 600
    """How many events and lists one address may send or ask for in a minute, from pages."""

    trust_proxy: tuple[str, ...] = ()
    """The addresses of a proxy or CDN, such as 198.51.100.0/24. Private ones are always trusted."""

    keep_robots: bool = False
    """Take every visitor to the public routes for a person, as in a load test."""

    label: str | None = None
    """A few words that the console shows on every screen, such as "staging"."""

    store: str | None = field(default=None, repr=False)
    """A redis:// address that replicas share. By default, SQLite in the folder."""

    stream: str = "nextclick"
    """The name of this site's clicks in Redis."""

    model: str | None = None
    """The model to start from nothing, if the folder has none."""

    retain_days: float | None = None
    """Drop sessions that ended this long before the newest click. By default, keep all."""

    retain_clicks: int | None = None
    """Drop sessions older than this many clicks."""

    snapshot_seconds: float = 300
    """Save the model this often while clicks arrive."""

    workers: int = 1
    """How many processes answer requests. Each uses one core."""

    max_disk_mb: float | None = None
    """Refuse writes once the model and log take this much. By default, as the disk nears full."""

    max_memory_mb: float | None = None
    """Refuse writes once a snapshot would need this much. By default, the machine's memory."""

    force: bool = False
    """Start even if retention drops most of the model, or Redis may hold more than the folder."""

    max_open_sessions: int = 2_000_000
    """Refuse new sessions while this many have clicked in the last 30 minutes."""

    stall_seconds: float = 30
    """Close a connection that sends neither a whole request nor 64 KB of one in this time."""

    def __post_init__(self) -> None:
        whole_number("port", self.port, 0, 65_535)
        whole_number("max_open_sessions", self.max_open_sessions, 1, 10**9)
        whole_number("workers", self.workers, 1, 256)
        for name in ("snapshot_seconds", "stall_seconds", "max_disk_mb", "max_memory_mb"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} must be above 0, not {value}")
        Store(self.store, self.stream)
        self._check_public()
        keys = self.api_key, self.admin_key
        if keys == (None, None) and is_loopback(self.host):
            return
        if None in keys:
            cause = "keys come as a pair" if any(keys) else f"{self.host} is not a loopback address"
            raise InputError(
                f"{cause}: set NEXTCLICK_API_KEY and NEXTCLICK_ADMIN_KEY (--api-key, --admin-key)"
            )
        if self.api_key == self.admin_key or min(len(key or "") for key in keys) < SHORTEST_KEY:
            raise InputError(
                f"the two keys must differ, and have {SHORTEST_KEY} characters or more"
            )

    @property
    def log_store(self) -> Store:
        return Store(self.store, self.stream)

    def _check_public(self) -> None:
        whole_number("public_rate", self.public_rate, 1, 10**9)
        for origin in self.allow_origin:
            origin_of(origin)
        for network in self.trust_proxy:
            try:
                ipaddress.ip_network(network, strict=False)
            except ValueError as error:
                raise InputError(f"--trust-proxy: {error}") from None
        if self.allow_origin and not (self.api_key and self.admin_key):
            raise InputError(
                "--allow-origin opens the service to browsers, so it needs keys: "
                "set NEXTCLICK_API_KEY and NEXTCLICK_ADMIN_KEY"
            )
