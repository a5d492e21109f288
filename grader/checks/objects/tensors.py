"""Pass tensors and their gradients between a check and a notebook.

The check gets real tensors. `backward` on one goes on in the notebook's graph and comes back to the
check's own tensors.
"""

import functools
from collections.abc import Callable
from typing import Any

from grader.checks.objects.mirrors import Mirrors
from grader.checks.objects.proxy import Remote
from grader.protocol import tensors


class TensorLink:
    """The tensors with gradients that one conversation has sent and received."""

    def __init__(self, mirrors: Mirrors) -> None:
        self.sent: list[Any] = []
        self.in_this_call: list[int] = []
        """The numbers of those that the latest call was given."""
        self._mirrors = mirrors

    def reduced(self, tensor: Any) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """Say how a tensor is pickled. PyTorch's own way drops the gradient, and varies."""
        if not tensor.requires_grad:
            return tensors.make, tensors.parts_of(tensor)
        number = next((at for at, other in enumerate(self.sent) if other is tensor), len(self.sent))
        self.sent[number : number + 1] = [tensor]
        self.in_this_call.append(number)
        parts = tensor.detach(), tensors.gradient_of(tensor), tensors.form_of(tensor), number
        return tensors.make_tracked, parts

    def received(self, remote: Remote, details: dict[str, Any]) -> Any:
        """Make the check's tensor for one of the notebook's."""
        numbers, form = details["numbers"], details["form"]
        if form == "result":
            inputs = list(self.in_this_call)
            anchor = tensors.torch_module().zeros((), requires_grad=True)
            send = functools.partial(_send_back, remote, inputs)
            return _bridge().apply(send, numbers, anchor, *(self.sent[at] for at in inputs))
        copy = tensors.make_tracked(numbers, details["gradient"], form, -1)
        self._mirrors.add(copy, remote)
        return copy


def _send_back(result: Remote, inputs: list[int], gradient: Any) -> list[Any]:
    where = result._whereabouts
    found = where.do(tensors.backward, f"the gradient of `{where.label}`", result, gradient)
    return [found.get(number) for number in inputs]


@functools.cache
def _bridge() -> Any:
    """Make the autograd function whose backward pass runs in the notebook."""

    def forward(context: Any, send: Any, numbers: Any, *inputs: Any) -> Any:
        context.send = send
        return numbers.clone()

    def backward(context: Any, gradient: Any) -> tuple[Any, ...]:
        return None, None, None, *context.send(gradient.detach())

    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("InTheNotebook", (tensors.torch_module().autograd.Function,), members)
