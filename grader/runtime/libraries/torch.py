"""Run PyTorch seeded and in one process, with the CPU in place of every other device."""

import functools
from collections.abc import Callable
from typing import Any

from grader.protocol import tensors
from grader.protocol.limitations import Limitation
from grader.runtime.compat.gpu import watched_query
from grader.runtime.limitations import LIMITATIONS

torch = tensors.torch_module()

_ACCELERATORS = ("cuda", "mps", "xpu")
_MAKERS = (
    "arange as_tensor empty eye full linspace logspace normal ones rand randint randn randperm "
    "tensor zeros empty_like full_like ones_like rand_like randint_like randn_like zeros_like load"
)
_METHODS = "to new_empty new_full new_ones new_tensor new_zeros"


def adapt() -> None:
    """Let code that was written for a graphics card and for workers run unchanged."""
    # The first optimiser imports much of PyTorch's compiler, which would take every run a second.
    torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1).step()
    # PyTorch lists the functions that follow a default device once, and must find its own there.
    with torch.device("meta"):
        torch.empty(0)
    for owner, names in ((torch, _MAKERS), (torch.Tensor, _METHODS)):
        for name in names.split():
            setattr(owner, name, _on_the_processor(getattr(owner, name)))
    torch.set_default_device = _on_the_processor(torch.set_default_device)
    for name in ("cuda", "pin_memory"):
        setattr(torch.Tensor, name, lambda tensor, *args, **kwargs: tensor)
    for name in ("synchronize", "set_device"):
        setattr(torch.cuda, name, lambda *args, **kwargs: None)
    torch.cuda.get_device_name = lambda *args, **kwargs: "CPU"
    for owner in (torch.cuda, torch.backends.mps, torch.xpu):
        owner.is_available = watched_query(owner.is_available)
    torch.cuda.device_count = watched_query(torch.cuda.device_count)
    torch.cuda._lazy_init = _noting_the_need(torch.cuda._lazy_init)
    loader = torch.utils.data.DataLoader
    loader._get_iterator = _without_workers(loader._get_iterator)
    loader.check_worker_number_rationality = lambda loader: None


def seed() -> None:
    torch.manual_seed(0)


def random_state() -> Any:
    return torch.get_rng_state()


def details(value: object) -> dict[str, Any] | None:
    """Give the numbers and the gradient of a tensor that stays in its graph."""
    if not tensors.is_tensor(value):
        return None
    numbers, gradient = tensors.state(value)
    return {"numbers": numbers, "gradient": gradient, "form": tensors.form_of(value)}


def after_copying(original: Any, copy: Any) -> None:
    """Give a parameter's copy its gradient, which `deepcopy` leaves out."""
    if tensors.is_tensor(original) and original.is_leaf and original.grad is not None:
        copy.grad = original.grad.clone()


def _on_the_processor(function: Callable[..., Any]) -> Callable[..., Any]:
    def moved(argument: Any) -> Any:
        is_device = isinstance(argument, str | torch.device)
        return "cpu" if is_device and str(argument).partition(":")[0] in _ACCELERATORS else argument

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*map(moved, args), **{key: moved(value) for key, value in kwargs.items()})

    return call


def _noting_the_need(start_cuda: Callable[[], None]) -> Callable[[], None]:
    """PyTorch starts CUDA for whatever really needs a graphics card, and here that fails."""

    def start() -> None:
        LIMITATIONS.note(Limitation.GPU)
        start_cuda()

    return start


def _without_workers(get_iterator: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Have a loader give the same batches from this process. Workers need shared memory."""

    def in_this_process(loader: Any) -> Any:
        alone = {"num_workers": 0, "timeout": 0, "pin_memory": False}
        asked = {name: vars(loader)[name] for name in alone}
        vars(loader).update(alone)
        try:
            return get_iterator(loader)
        finally:
            vars(loader).update(asked)

    return in_this_process
