"""Steps on a served folder whose log is written directly."""

from samples import START, L

import nextclick
from nextclick.cli import main
from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.data.timestamps import wall_clock
from nextclick.folder.erasing import reach
from nextclick.folder.opening import open_state
from nextclick.storage.records import Erasure
from nextclick.storage.sqlite import SqliteLog


def click(session, item, second, **more):
    return Event(session, item, round((START + second) * 1e6), **more)


def write(folder, *records):
    with SqliteLog(folder, write=True) as logged:
        logged.append(records)


def erase(folder, name, by_visitor=False):
    with SqliteLog(folder, write=True) as logged:
        erasure = Erasure(id_key(name), wall_clock(), by_visitor)
        logged.append(reach(erasure, open_state(folder, logged), logged))


def refit(folder, clicks=L, items=None, **options):
    return nextclick.fit(clicks, "cknn", items=items).save(folder, **options)


def command(*arguments):
    return main(list(map(str, arguments)))
