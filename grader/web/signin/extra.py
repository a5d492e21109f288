"""Add what the `lti` extra brings to a site: the LMS, its outbox, and single sign-on."""

from flask import Flask

from grader.service.lms import Lms
from grader.service.outbox import Outbox
from grader.service.service import Service
from grader.web.guards import csrf
from grader.web.signin import lti, oidc
from grader.web.staff import lms


def add_to(app: Flask, service: Service) -> None:
    app.extensions.update(outbox=Outbox(Lms(service)), oidc=oidc.SingleSignOn(service))
    for part in (lti, oidc, lms):
        app.register_blueprint(part.routes)
    csrf.exempt(lti.routes)  # The LMS posts to these. They act only on what it has signed.
