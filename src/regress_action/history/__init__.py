"""Many stored results to charts, change points and creep. No I/O but reading the page's parts."""

from regress_action.history.collect import build
from regress_action.history.data_js import read_data_js
from regress_action.history.export import as_csv, as_json
from regress_action.history.model import History
from regress_action.history.page import as_html
from regress_action.history.summary import as_markdown, as_text

__all__ = ["History", "as_csv", "as_html", "as_json", "as_markdown", "as_text", "build", "read_data_js"]
