"""The event log in Redis, which every replica reads whole."""

import re
import secrets
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import repeat
from typing import Any, cast
from urllib.parse import urlsplit

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from nextclick.data.events import Event
from nextclick.errors import InputError
from nextclick.progress import notes
from nextclick.storage import migration, redis_scripts
from nextclick.storage.log import (
    RECORDS_PER_PAGE,
    START,
    Appended,
    Cursor,
    DivergedError,
    Log,
    Page,
    UnreachableError,
)
from nextclick.storage.records import Erasure, Impression, Record, UnavailableError, decode, encode

_WAIT_SECONDS = 3.0
_LOCK_SECONDS = 6.0  # how long a killed replica keeps the lock
_MISSING = (
    "records are missing from the log in Redis; start a replica that holds them, or run "
    "`nextclick restore` with --store"
)


_NOBODY = "", "", ""


def _whose(record: Record) -> tuple[str, str, str]:
    """The session, visitor and event id under which an erasure or a repeat finds it."""
    if isinstance(record, Event):
        label = "" if record.id is None else f"id:{record.id}"
        return str(record.session), str(record.visitor or ""), label
    if isinstance(record, Impression) and record.session:
        return str(record.session), str(record.visitor or ""), ""
    return _NOBODY


def _fields(record: Record, position: int | str) -> tuple[str, ...]:
    rest, whose = (str(position), encode(record).decode()), _whose(record)
    if whose != _NOBODY:
        return "event", *whose, *rest
    if isinstance(record, Erasure):
        visitor = str(record.key) if record.by_visitor else ""
        return "erase", " ".join(map(str, record.session_keys)), visitor, str(record.time), *rest
    return "other", "", "", "", *rest


class RedisLog(Log):
    name, is_remote = "Redis", True

    def __init__(self, address: str, stream: str) -> None:
        self._prefix = f"{{{stream}}}:"
        names = "events", "log", *migration.OLDER_REDIS_KEYS
        self._keys = [self._prefix + name for name in names]
        try:
            parts = urlsplit(address)
            if parts.netloc and "@" in parts.path + parts.fragment + parts.query.partition("=")[0]:
                raise ValueError  # a part of the password would be taken for the host
            # No retries: one after a lost reply would log clicks without ids twice.
            self._redis: Any = cast(Any, redis.from_url)(
                address,
                protocol=2,
                socket_timeout=_WAIT_SECONDS,
                socket_connect_timeout=_WAIT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
            self._redis.connection_pool.make_connection()  # checks the options; it does not connect
        except (ValueError, TypeError):  # its message could hold a password
            raise InputError(
                "--store takes an address such as redis://:PASSWORD@127.0.0.1:6379/0; in a "
                "password, write / as %2F, ? as %3F and # as %23"
            ) from None
        register = self._redis.register_script
        self._read = register(migration.READ_OLDER_REDIS + redis_scripts.READ)
        self._append = register(migration.UPGRADE_REDIS + redis_scripts.APPEND)
        self._delete = register(migration.UPGRADE_REDIS + redis_scripts.DELETE)
        self._records_of = register(migration.UPGRADE_REDIS + redis_scripts.RECORDS_OF)
        self._mend = register(migration.UPGRADE_REDIS + redis_scripts.MEND)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Redis's own messages are not passed on, as they could hold an address or a password."""
        try:
            yield
        except (redis.RedisError, OSError, msgspec.DecodeError) as error:
            text = str(error)
            if text.startswith("DIVERGED"):
                raise DivergedError from None
            if text.startswith("BROKEN"):
                raise DivergedError(_MISSING) from None
            if "maxmemory" in text:
                raise UnavailableError(
                    "Redis is full; raise its maxmemory, or set --retain-days"
                ) from None
            self._redis.connection_pool.disconnect()  # the address may lead elsewhere by now
            if re.search("read.only replica", text):
                raise UnavailableError("Redis is a read-only replica, not the primary") from None
            raise UnreachableError(f"Redis is not usable ({type(error).__name__})") from None

    def _run(self, script: Any, *arguments: object) -> Any:
        """A script that replies nil has done a part of a migration, and not yet its own work."""
        reply = None
        with self._failures():
            while reply is None:
                reply = script(self._keys, arguments)
        return reply

    def warn_unless_durable(self) -> None:
        with suppress(redis.RedisError):
            if not self._redis.info("persistence").get("aof_enabled"):
                notes.warning("Redis has no append-only file, so its restart loses clicks.")

    def histories(self) -> dict[str, int]:
        with self._failures():
            facts = {k.decode(): v.decode() for k, v in self._redis.hgetall(self._keys[1]).items()}
        ends = {name[4:]: int(end) for name, end in facts.items() if name.startswith("end:")}
        present = {facts["identity"]: int(facts.get("last", 0))} if "identity" in facts else {}
        return ends | present

    def _by_position(self, members: list[bytes]) -> dict[int, Record]:
        rows = (member.split(b" ", 1) for member in members)
        with self._failures():
            return {int(position): decode(text) for position, text in rows}

    def read(self, after: Cursor) -> Page:
        history, last, is_last, members = self._run(self._read, *after, RECORDS_PER_PAGE)
        records = self._by_position(members)
        end = Cursor(history.decode(), last if is_last else max(records))
        return Page(list(records.values()), list(records), end, bool(is_last))

    def records_of(self, sessions: Collection[int], visitors: Collection[int]) -> dict[int, Record]:
        keys = [list(map(str, each)) for each in (sessions, visitors)]
        return self._by_position(self._run(self._records_of, msgspec.msgpack.encode(keys)))

    def _write(self, records: Sequence[Record], positions: Any, after: Cursor) -> Appended:
        packed = msgspec.msgpack.encode(list(map(_fields, records, positions)))
        history, last, fresh = self._run(self._append, *after, secrets.token_hex(8), packed)
        is_alone = last == after.position + sum(fresh)
        return Appended(list(map(bool, fresh)), Cursor(history.decode(), last), is_alone)

    def prepare(self, records: Sequence[Record], after: Cursor) -> Callable[[], Appended]:
        return lambda: self._write(records, repeat(""), after)

    def insert(self, page: Page, histories: dict[str, int]) -> None:
        self._write(page.records, page.positions, START)
        if histories:
            ends = {f"end:{name}": end for name, end in histories.items()}
            with self._failures():
                self._redis.hset(self._keys[1], mapping=ends | {"last": page.end.position})

    def delete(self, entries: Sequence[tuple[int, Record]]) -> None:
        rows = [(str(position), *_whose(record)) for position, record in entries]
        self._run(self._delete, *START, msgspec.msgpack.encode(rows))

    def lock(self) -> AbstractContextManager[object]:
        return self._lock("lock")

    def catalogue_lock(self) -> AbstractContextManager[object]:
        return self._lock("catalogue-lock")

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        lock = self._redis.lock(self._prefix + name, _LOCK_SECONDS, thread_local=False)
        done = threading.Event()

        def renew() -> None:
            while not done.wait(_LOCK_SECONDS / 4):
                with suppress(redis.RedisError):
                    lock.reacquire()

        with self._failures():
            lock.acquire()
        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            with suppress(redis.RedisError):
                lock.release()

    def mend(self, held: Cursor) -> None:
        if not self._run(self._mend, held.position, secrets.token_hex(8)):
            raise UnavailableError(_MISSING)

    def clear(self) -> None:
        """Remove all that is kept under this stream's name."""
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", self._prefix) + "*"
        with self._failures():
            self._redis.unlink(*self._keys)
            cursor = None
            while cursor != 0:
                cursor, keys = self._redis.scan(cursor or 0, pattern, 5000)
                if keys:
                    self._redis.unlink(*keys)

    def shared_results(self) -> bytes:
        with self._failures():
            return bytes(self._redis.get(self._prefix + "results") or b"")

    def drop_shared_results(self) -> None:
        with self._failures():
            self._redis.unlink(self._prefix + "results")

    def size(self) -> tuple[int, int]:
        with self._failures():
            try:
                memory = self._redis.info("memory")
            except redis.exceptions.NoPermissionError:
                return 0, 0
        return memory["used_memory"], memory["maxmemory"] or memory.get("total_system_memory", 0)

    def close(self) -> None:
        self._redis.close()
