"""Google Merchant's feed, whose column names are the roles' own."""

from nextclick.readers.feeds.layouts.layout import Layout

GOOGLE = Layout("Google Merchant", marks=["id", "title", "link", "imagelink", "availability"])
