"""Tell an LMS which assignment a teacher chose to link."""

from typing import Any, cast

from pylti1p3.deep_link import DeepLink
from pylti1p3.deep_link_resource import DeepLinkResource
from pylti1p3.lineitem import LineItem

from grader.lms.lti.connection import registration_of
from grader.lms.lti.keys import Key
from grader.lms.lti.launch import Launch
from grader.lms.lti.registration import CUSTOM


def signed_choice(
    launch: Launch, key: Key, launch_url: str, assignment: str, title: str, points: float
) -> str:
    """Give the message that makes a link to an assignment, and a column for its marks."""
    link = DeepLinkResource().set_title(title).set_url(launch_url)
    link.set_custom_params(CUSTOM | {"assignment": assignment})
    if points > 0:
        column = LineItem().set_score_maximum(points).set_label(title).set_resource_id(assignment)
        link.set_lineitem(column)
    registration = registration_of(launch.platform, key)
    reply = DeepLink(registration, launch.deployment, cast(Any, launch.choosing))
    # The library would send null for `data` where the LMS gave none.
    message = reply.get_message_jwt([link])
    return str(reply.encode_jwt({name: each for name, each in message.items() if each is not None}))
