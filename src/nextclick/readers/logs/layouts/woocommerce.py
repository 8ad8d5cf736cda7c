"""WooCommerce's orders, as the Advanced Order Export plugin writes them: a product a row."""

from nextclick.readers.logs.layouts.published import Published

WOOCOMMERCE = Published(
    "WooCommerce orders",
    "ordernumber orderstatus orderdate itemcost itemname|productname|sku",
    "order=ordernumber status=orderstatus time=orderdate visitor=emailbilling|customeruserid "
    "item=sku|productid|itemname|productname quantity=quantity|quantityrefund price=itemcost",
    orders=True,
    has_gaps=True,
)
