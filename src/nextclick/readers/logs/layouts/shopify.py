"""Shopify's order export. An order's status and subtotal are on its first line only."""

from nextclick.readers.logs.layouts.published import PLAIN_EVENTS, Published

SHOPIFY = Published(
    "Shopify orders",
    "name createdat lineitemquantity lineitemname",
    "order=name visitor=email time=createdat item=lineitemsku|lineitemname "
    "quantity=lineitemquantity price=lineitemprice status=financialstatus subtotal=subtotal",
    orders=True,
    product_events=PLAIN_EVENTS,  # so that tips and other lines without a SKU are left out
)
