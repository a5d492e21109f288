"""What a push has left in the stand-in Canvas."""


def writes(canvas):
    return [each for each in canvas.requests + canvas.store.requests if each.method != "GET"]


def texts(person):
    return [comment["comment"] for comment in person.comments]
