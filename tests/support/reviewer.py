"""Uses the marking site's forms without a browser."""

import re
from urllib.parse import urlencode, urljoin

from bs4 import BeautifulSoup

from grader.web.marking.app import create_app
from grader.web.marking.queues import alias
from grader.web.marking.site import Site

TOKENS = {"Ann": "token", "Ben": "bens-token"}


def form_tokens(page):
    return dict(re.findall(r'name="(version)" value="(\w+)"', page))


def text_of(response, selector="body"):
    found = BeautifulSoup(response.text, "html.parser").select(selector)
    for script in (script for each in found for script in each.select("script")):
        script.decompose()
    return " ".join(" ".join(each.get_text() for each in found).split())


def fields_of(form):
    """What a browser would send of an untouched form."""
    fields = {}
    for each in form.select("input[name], textarea"):
        if each.get("type") != "checkbox" or each.has_attr("checked"):
            fields.setdefault(each["name"], []).append(each.get("value", each.text))
    return fields


class Reviewer:
    def __init__(self, folder, name="Ann", site=None):
        self.name = name
        self.site = site or Site.of_folder(folder)
        self.home = f"/{TOKENS[name]}/"
        self.client = create_app(self.site, TOKENS).test_client()

    def colleague(self):
        """Another marker on the same server."""
        return Reviewer(None, "Ben", self.site)

    def address(self, page="", student=None, **query):
        query["student"] = student and alias(student)
        return f"{self.home}{page}?{urlencode({k: v for k, v in query.items() if v})}"

    def get(self, page="", student=None, **query):
        return self.followed(self.client.get(self.address(page, student, **query)))

    def followed(self, response):
        """Flask's client does not resolve a relative address."""
        if response.location is None:
            return response
        return self.followed(self.client.get(urljoin(self.home, response.location)))

    def open(self, student, question=None):
        """Returns a function that sends the form of the page as it is now.

        `toggle` holds words of the items to tick or untick. A field given as None is left out.
        """
        page = self.get("mark", student, question=question, tab="own")
        form = BeautifulSoup(page.text, "html.parser").select_one("#decision")
        address = self.address("mark", student, question=question, tab="own")

        def send(action, toggle=(), **changes):
            fields = fields_of(form)
            for words in toggle:
                (name,) = (e.input["value"] for e in form.select(".item") if words in e.text)
                fields["item"] = sorted({*fields.get("item", ())} ^ {name})
            fields |= {name.replace("_", "-"): value for name, value in changes.items()}
            fields = {name: value for name, value in fields.items() if value is not None}
            return self.client.post(address, data={"action": action, **fields})

        return send

    def decide(self, student, question, action, **fields):
        response = self.open(student, question)(action, **fields)
        assert response.status_code == 303, text_of(response, "[role=alert]")
        return response

    def open_group(self, question, key):
        """Returns a function that sends the form of a group of answers, as it is now."""
        page = BeautifulSoup(self.get("groups", question=question, group=key).text, "html.parser")

        def send(action, **changes):
            fields = fields_of(page.select_one("form.group")) | changes | {"action": action}
            data = {name: value for name, value in fields.items() if value is not None}
            return self.client.post(self.address("groups", question=question), data=data)

        return send

    def decide_group(self, question, key, action, **fields):
        response = self.open_group(question, key)(action, **fields)
        assert response.status_code == 303, text_of(response, "[role=alert]")

    def open_item(self, question, words):
        """Returns a function that sends the rubric page's form for the first item with `words`."""
        page = BeautifulSoup(self.get("rubric", question=question).text, "html.parser")
        form = next(each for each in page.select(".editor") if words in each.textarea.text)

        def send(action="edit", **changes):
            data = {"action": action, **fields_of(form), **changes}
            return self.client.post(self.address("rubric", question=question), data=data)

        return send

    def edit(self, question, words, action="edit", **changes):
        response = self.open_item(question, words)(action, **changes)
        assert response.status_code == 303, text_of(response, "[role=alert], #confirm")

    def add_item(self, question, text, points):
        data = {"action": "add", "text": text, "points": points}
        return self.client.post(self.address("rubric", question=question), data=data)
