"""A small shop on Django."""

import csv
import datetime
import decimal
import io
from typing import Any

from django import conf, http, template, urls  # type: ignore
from django.core import wsgi  # type: ignore

conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="benchmark")
application = wsgi.get_wsgi_application()

PRODUCTS = [{"name": f"product number {i}", "price": decimal.Decimal(i) / 7} for i in range(50)]
PAGE = template.Engine().from_string(
    "{% for p in products %}<li>{{ p.name|title }}: {{ p.price|floatformat:2 }}{% endfor %}")
THUMBNAILS: list[bytes] = []


class Ledger:
    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        for number in range(40000):
            day = datetime.date.fromordinal(730000 + number % 900)
            writer.writerow([number, day.strftime("%d %B %Y"), decimal.Decimal(number) / 100])
        return text.getvalue()


def catalog(request: Any) -> Any:
    return http.HttpResponse(PAGE.render(template.Context({"products": PRODUCTS})))


def export(request: Any) -> Any:
    return http.HttpResponse(Ledger().to_csv())


def thumbnail(request: Any) -> Any:
    THUMBNAILS.append(b"\x7f" * 1_000_000)
    return http.HttpResponse(THUMBNAILS[-1][:1000])


urlpatterns = [urls.path(view.__name__, view) for view in (catalog, export, thumbnail)]
