"""The results as one HTML page."""

import jinja2

from opconform.reports.results import Results
from opconform.reports.text import printable
from opconform.spec.tolerances import tolerance_table


def render_page(results: Results) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("opconform.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("index.html")
    return printable(page.render(results=results, tolerances=tolerance_table()))
