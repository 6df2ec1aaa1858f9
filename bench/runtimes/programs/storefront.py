"""A Django site of one page, which queries SQLite and renders a form and a table."""

import importlib
from typing import Any

PAGE = """{{ form.as_p }}<table>{% for user in users %}<tr class="{% cycle 'odd' 'even' %}">
<td>{{ user.username|title }}<td>{{ user.email|urlize }}<td>{{ user.date_joined|date:"j F Y" }}
{% endfor %}</table>"""


def django(module: str) -> Any:
    """Django comes without types, and most of it can be imported only once it has settings."""
    return importlib.import_module(f"django.{module}")


django("conf").settings.configure(
    SECRET_KEY="none", ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "storefront.sqlite"}},
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware",
                "django.middleware.common.CommonMiddleware",
                "django.middleware.csrf.CsrfViewMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
application = django("core.wsgi").get_wsgi_application()
django("core.management").call_command("migrate", verbosity=0)
users = django("contrib.auth.models").User.objects
for number in range(50):
    users.get_or_create(username=f"user {number}", email=f"user{number}@example.com")
django("db").connections.close_all()
page = django("template").Template(PAGE)
Form = django("contrib.auth.forms").AuthenticationForm
Context, HttpResponse = django("template").Context, django("http").HttpResponse


def index(request: object) -> object:
    return HttpResponse(page.render(Context({"form": Form(), "users": users.order_by("email")})))


urlpatterns = [django("urls").path("", index)]
