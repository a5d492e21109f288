"""A synthetic LMS on loopback. lti1p3platform speaks the protocol, and this keeps its data.

That package has no Dynamic Registration, so those two addresses are ours. As in Moodle, a column's
address ends in a query, and a score must be a second later than the last.
"""

import functools
import html
import itertools
import json
from dataclasses import dataclass, field
from datetime import datetime

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from loopback import Server
from lti1p3platform import exceptions
from lti1p3platform.ltiplatform import LTI1P3PlatformConfAbstract
from lti1p3platform.membership import Context
from lti1p3platform.message_launch import LTIAdvantageMessageLaunchAbstract
from lti1p3platform.oidc_login import OIDCLoginAbstract
from lti1p3platform.registration import Registration
from lti1p3platform.request import Request
from lti1p3platform.response import generate_next_link
from lti1p3platform.score import UpdateScoreStatus
from lti1p3platform.service_connector import (
    AssignmentsGradesService,
    NamesRoleProvisioningService,
)
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from grader.lms.lti.keys import new_key

CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
ROLE = "http://purl.imsglobal.org/vocab/lis/v2/"
LEARNER, INSTRUCTOR = [f"{ROLE}membership#Learner"], [f"{ROLE}membership#Instructor"]
ASSISTANT = [*INSTRUCTOR, f"{ROLE}membership/Instructor#TeachingAssistant"]
PAGE = 2


@functools.cache
def key_pair(number):
    """Keys are slow to make and to parse, so the tests share a few."""
    key = new_key()
    return key, load_pem_private_key(key.private.encode(), None)


def reuse_keys(monkeypatch):
    """Have a site take its keys from the shared ones. The platform's are those below 2."""
    numbers = itertools.count(2)
    monkeypatch.setattr("grader.lms.lti.keys.new_key", lambda: key_pair(next(numbers))[0])


@dataclass
class User:
    name: str
    roles: list
    email: str = ""
    sis: str = ""
    variables: dict = field(default_factory=dict)


class Platform(Server):
    """`tool` is the site's address. It is another site than this one to a browser."""

    def __init__(self, tool, tool_keys=None):
        super().__init__()
        self.origin = self.origin.replace("127.0.0.1", "localhost")
        self.tool, self.tool_keys = tool, tool_keys
        self.client_id, self.deployment, self.context = "client-1", "deployment-1", "course-1"
        self.key_number, self.reads_grades, self.registered = 0, True, None
        self.users, self.links, self.grades, self.scores = {}, [], {}, []
        self.unlisted = set()
        self.amend = lambda claims: claims

    @property
    def details(self):
        """What its administrator would tell the instructor."""
        return {
            "issuer": self.origin,
            "client_id": self.client_id,
            "login_url": f"{self.origin}/auth",
            "token_url": f"{self.origin}/token",
            "keys_url": f"{self.origin}/keys",
        }

    def login_address(self, subject, link):
        """`link` is the number of a link, or "choose" for Deep Linking."""
        login = _Login(None, _Configuration(platform=self))
        login.set_lti_message_hint(hint=str(link))
        if link == "choose":
            login.set_deeplinking_launch_url()
        return login.initiate_login(subject)

    def column_url(self, link):
        return f"{self.origin}/columns/{link}?type_id=1"

    def received(self, subject):
        return [each["scoreGiven"] for each in self.scores if each["userId"] == subject]

    def answer(self, request):
        configuration, asked = _Configuration(platform=self), _Request(request)
        grades = _Grades(self, asked, configuration)
        match request.path.strip("/").split("/"):
            case ["course", subject, link]:
                source = html.escape(f"/open/{subject}/{link}")
                style = "width:100%;height:560px"
                return _page(
                    f'<h1>Synthetic LMS</h1><iframe src="{source}" style="{style}"></iframe>'
                )
            case ["open", subject, link]:
                return redirect(self.login_address(subject, link))
            case ["auth"]:
                return _Launch(self, asked, configuration).lti_launch()
            case ["keys"]:
                return _json(configuration.get_jwks())
            case ["token"]:
                try:
                    return _json(configuration.get_access_token(request.form.to_dict()))
                except exceptions.LtiException as error:
                    return _json({"error": str(error)}, 401)
            case ["chosen"]:
                self.links += configuration.validate_deeplinking_resp(request.form.to_dict())
                return _page(f"Linked {html.escape(self.links[-1]['title'])}")
            case ["members"]:
                members = _Members(self, asked, configuration)
                reply = _reply(members.handle_resp(members.handle_get_members))
                page = int(request.args.get("page", 1))
                if page * PAGE < len(self.users.keys() - self.unlisted):
                    following = f"{self.origin}/members?page={page + 1}"
                    reply.headers["Link"] = generate_next_link(following)
                return reply
            case ["columns"]:
                return _reply(grades.handle_resp(grades.handle_get_lineitems))
            case ["columns", link, "results"] if request.args.get("type_id"):
                return _reply(grades.handle_resp(grades.handle_get_results, line_item_id=link))
            case ["columns", link, "scores"] if request.args.get("type_id"):
                return _reply(grades.handle_resp(grades.handle_update_score, line_item_id=link))
            case ["configuration" | "register"] if request.authorization.token != "for-one-tool":
                return _json({"error": "no token"}, 401)
            case ["configuration"]:
                return _json(self._offer())
            case ["register"]:
                self.registered = request.json
                return _json(request.json | {"client_id": self.client_id})
        return Response("Not found", 404, mimetype="text/html")

    def _offer(self):
        return {
            "issuer": self.origin,
            "authorization_endpoint": f"{self.origin}/auth",
            "token_endpoint": f"{self.origin}/token",
            "jwks_uri": f"{self.origin}/keys",
            "registration_endpoint": f"{self.origin}/register",
            "https://purl.imsglobal.org/spec/lti-platform-configuration": {
                "product_family_code": "canvas"
            },
        }


class _Registration(Registration):
    def get_kid(self):
        return self.get_jwks()[0]["kid"]


class _Configuration(LTI1P3PlatformConfAbstract):
    def init_platform_config(self, platform):
        key, private = key_pair(platform.key_number)
        self._registration = (
            _Registration()
            .set_iss(platform.origin)
            .set_client_id(platform.client_id)
            .set_deployment_id(platform.deployment)
            .set_oidc_login_url(f"{platform.tool}/lti/login")
            .set_launch_url(f"{platform.tool}/lti/launch")
            .set_deeplink_launch_url(f"{platform.tool}/lti/launch?choose=1")
            .set_tool_key_set_url(f"{platform.tool}/lti/jwks")
            .set_tool_key_set(platform.tool_keys)
            .set_platform_public_key(key.public)
            .set_platform_private_key(private)
        )

    def get_registration_by_params(self):
        return self._registration


class _Request(Request):
    def build_metadata(self, request):
        return {
            "method": request.method,
            "form_data": request.form.to_dict(),
            "get_data": {name: each for name, each in request.args.items() if name != "type_id"},
            "headers": request.headers,
            "json": request.get_json(force=True, silent=True),
        }


class _Login(OIDCLoginAbstract):
    def set_lti_message_hint(self, hint):
        self._lti_message_hint = hint

    def get_redirect(self, url):
        return url


class _Launch(LTIAdvantageMessageLaunchAbstract):
    def __init__(self, platform, request, configuration):
        super().__init__(request, configuration)
        self.platform = platform

    def prepare_launch(self, asked):
        platform, link = self.platform, asked["lti_message_hint"]
        user = platform.users[asked["login_hint"]]
        self.set_user_data(asked["login_hint"], user.roles, user.name, user.email)
        self.set_launch_context_claim(platform.context, context_title="Machine <b>learning</b>")
        self.set_extra_claims({f"{CLAIM}lis": {"person_sourcedid": user.sis}})
        self.set_nrps(f"{platform.origin}/members")
        column = None if link == "choose" else platform.column_url(link)
        self.set_ags(f"{platform.origin}/columns", column, False, platform.reads_grades)
        if link == "choose":
            self.set_dl(f"{platform.origin}/chosen", extra_data={"for": "the LMS"})
            return
        self.set_resource_link_claim(f"link-{link}")
        custom = platform.links[int(link)]["custom"] if platform.links else {}
        filled = {name: user.variables.get(value, value) for name, value in custom.items()}
        self.set_custom_parameters_claim(filled)

    def get_launch_data(self):
        claims, state = super().get_launch_data()
        return self.platform.amend(claims), state

    def render_launch_form(self, launch):
        fields = "".join(
            f'<input type="hidden" name="{name}" value="{html.escape(launch[name])}">'
            for name in ("id_token", "state")
        )
        form = f'<form method="post" action="{html.escape(launch["launch_url"])}">{fields}</form>'
        return _page(f"{form}<script>document.forms[0].submit()</script>")


class _Members(NamesRoleProvisioningService):
    def __init__(self, platform, request, configuration):
        super().__init__(request, configuration, f"{platform.origin}/members")
        self.platform = platform

    def get_context_by_id(self):
        return Context(id=self.platform.context, label="ML", title="Machine learning")

    def get_member_data_page(self, page=1):
        members = [
            {"user_id": subject, "roles": user.roles, "name": user.name, "email": user.email}
            | {"lis_person_sourcedid": user.sis}
            for subject, user in self.platform.users.items()
            if subject not in self.platform.unlisted
        ]
        return {"content": members[(int(page) - 1) * PAGE :][:PAGE], "has_next": False}


class _Grades(AssignmentsGradesService):
    find_lineitem = create_lineitem = update_lineitem = delete_lineitem = None

    def __init__(self, platform, request, configuration):
        super().__init__(request, configuration, f"{platform.origin}/columns")
        self.platform = platform

    def find_lineitems(self):
        links, url = enumerate(self.platform.links), self.platform.column_url
        return {"content": [{"id": url(at), **e["lineItem"]} for at, e in links], "has_next": False}

    def get_results(self, link, user_id):
        results = []
        if (points := self.platform.grades.get((int(link), user_id))) is not None:
            result = {"userId": user_id, "resultScore": points, "resultMaximum": self._out_of(link)}
            results.append(result)
        return {"content": results, "has_next": False}

    def update_score(self, link, score):
        def second(each):
            return int(datetime.fromisoformat(each["timestamp"]).timestamp())

        own = (
            e for e in self.platform.scores if (e["link"], e["userId"]) == (link, score["userId"])
        )
        if any(second(each) >= second(score) for each in own):
            return UpdateScoreStatus.OLD_TIMESTAMP
        self.platform.scores.append(score | {"link": link})
        points = score["scoreGiven"] * self._out_of(link) / score["scoreMaximum"]
        self.platform.grades[int(link), score["userId"]] = round(points, 2)
        return UpdateScoreStatus.SUCCESS

    def _out_of(self, link):
        return self.platform.links[int(link)]["lineItem"]["scoreMaximum"]


def _reply(answer):
    if answer.result is None:
        return Response(answer.message if answer.code >= 300 else "", answer.code)
    return _json(answer.result.get("content", answer.result), answer.code)


def _json(content, status=200):
    return Response(json.dumps(content), status, mimetype="application/json")


def _page(body):
    return Response(f"<!doctype html>{body}", mimetype="text/html")
