"""Searching all that is stored for an id."""

import re
import subprocess

from machine import wait_for


def files_with(texts, folder):
    """In another process, as closing a SQLite file would drop this one's locks on it."""
    command = ["grep", "-rlsF", "\n".join(texts), folder]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()


def keys_with(texts, client):
    """The keys of Redis that have one in their name or in their stored form."""
    keys, pipeline = client.keys(), client.pipeline()
    pipeline.config_set("rdbcompression", "no")
    for key in keys:
        pipeline.dump(key)
    dumps = zip(keys, pipeline.execute()[1:], strict=True)
    pattern = re.compile("|".join(map(re.escape, texts)).encode())
    return [key for key, dump in dumps if pattern.search(key + (dump or b""))]


def in_redis(text, client):
    """Its keys that have the text, and its files that do once they are rewritten."""
    keys = keys_with([text], client)
    client.bgrewriteaof()
    wait_for(lambda: not client.info("persistence")["aof_rewrite_in_progress"])
    return keys + files_with([text], f"{client.config_get('dir')['dir']}/appendonlydir")
