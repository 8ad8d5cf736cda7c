"""Running the demo: the service, the storefront on a port of its own, and the visitors."""

import asyncio
import secrets
import socket
import tempfile
from dataclasses import replace
from pathlib import Path
from threading import Thread

import polars as pl
import uvicorn

from nextclick.progress import notes
from nextclick.recommender.recommender import Recommender
from nextclick.serving.demo.history import log_history
from nextclick.serving.demo.shop import SERVED_DAYS, DemoShop
from nextclick.serving.demo.storefront import Storefront
from nextclick.serving.demo.traffic import send_traffic
from nextclick.serving.demo.visitors import visits_of
from nextclick.serving.http import server
from nextclick.serving.settings import Settings


def _address(listener: socket.socket) -> str:
    return "http://{}:{}".format(*listener.getsockname())


def serve_demo(shop: DemoShop, model: Recommender, settings: Settings, shop_port: int) -> None:
    """Serve until SIGINT or SIGTERM, from a folder that is then removed."""
    with (
        server.listen(settings) as reserved,
        server.listen(replace(settings, port=shop_port)) as shop_listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        service, front, regular = _address(reserved), _address(shop_listener), shop.regular()
        api_key, admin_key = secrets.token_hex(16), secrets.token_hex(16)
        settings = replace(
            settings,
            port=reserved.getsockname()[1],
            api_key=api_key,
            admin_key=admin_key,
            allow_origin=(front,),
            label=f"The shop and its traffic are simulated. Visitor {regular} is a regular.",
        )
        notes.info("Simulating %d days of visitors.", SERVED_DAYS)
        model.set_items(
            shop.items.select("item_id", image=front + pl.col("image"), currency=pl.lit("USD"))
        )
        model.save(folder)
        experiment = asyncio.run(log_history(Path(folder), visits_of(shop.past), regular))

        console = f"{service}/#key={admin_key}"
        storefront = Storefront(shop.items, service, console, api_key, str(regular), experiment)
        pages = uvicorn.Server(uvicorn.Config(storefront.app(), log_level="warning"))

        async def beside_the_service() -> None:
            traffic = send_traffic(settings, visits_of(shop.future))
            await asyncio.gather(pages.serve([shop_listener.dup()]), traffic)

        Thread(target=asyncio.run, args=[beside_the_service()], daemon=True).start()
        print(
            f"\nThe simulated storefront: {front}/\nThe console, signed in:   {console}\n"
            f"The API key:              {api_key}\nStop with Ctrl+C.\n",
            flush=True,
        )
        reserved.close()
        server.serve(folder, settings)
