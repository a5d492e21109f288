"""The two addresses that `grader submit` and `grader.submit()` use."""

import msgspec
from flask import Blueprint, request, url_for
from flask.typing import ResponseReturnValue

from grader.render.public_result import render_card, render_text
from grader.student.site_client import Reply
from grader.web.access import allowed, desk_named, me
from grader.web.guards import MAX_HAND_IN_BYTES, limit_hand_ins, limit_megabytes
from grader.web.pages import when
from grader.web.student.receipts import Receipt, plain_name, take

routes = Blueprint("api", __name__, url_prefix="/api")


@routes.post("/assignments/<name>/hand-ins")
@allowed("student", by_link=True, max_bytes=MAX_HAND_IN_BYTES)
@limit_hand_ins
@limit_megabytes
def hand_in(name: str) -> ResponseReturnValue:
    desk = desk_named(name)
    taken = take(desk, plain_name(request.args.get("file", "")), request.get_data())
    return _reply(Receipt.named(taken.receipt)), 201


@routes.get("/receipts/<receipt>")
@allowed("student", by_link=True)
def receipt(receipt: str) -> ResponseReturnValue:
    return _reply(Receipt.named(receipt))


def _reply(receipt: Receipt) -> dict[str, object]:
    hand_in, feedback = receipt.hand_in, receipt.feedback()
    reply = Reply(
        receipt=hand_in.receipt,
        student=me().name,
        file_name=hand_in.file_name,
        attempt=receipt.number,
        at=hand_in.at,
        time=when(hand_in.at, receipt.desk.zone, seconds=True),
        digest=hand_in.digest,
        page=url_for("student.receipt", receipt=hand_in.receipt),
        notes=receipt.notes,
        is_waiting=hand_in.awaits_feedback,
        progress=receipt.progress,
        text=render_text(feedback) if feedback else "",
        html=render_card(feedback, pictures=True) if feedback else "",
    )
    return dict(msgspec.to_builtins(reply))
