"""Encode and decode PyTorch tensors. PyTorch is imported only if a tensor comes."""

import importlib
import sys
from typing import Any

import numpy as np


def is_tensor(value: object) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ()))


def torch_module() -> Any:
    return importlib.import_module("torch")


def as_array(tensor: Any) -> np.ndarray:
    """Give a tensor's numbers, whatever its gradient, layout or precision."""
    torch = torch_module()
    dense = torch.Tensor.detach(tensor).to_dense()
    array: np.ndarray = (dense.float() if dense.dtype == torch.bfloat16 else dense).numpy(
        force=True
    )
    return array


def parts_of(tensor: Any) -> tuple[np.ndarray, str]:
    return as_array(tensor), str(tensor.dtype).removeprefix("torch.")


def make(array: np.ndarray, dtype: str) -> Any:
    """Make a tensor without a gradient from `parts_of`."""
    torch = torch_module()
    if not isinstance(kind := vars(torch).get(dtype), torch.dtype):
        raise ValueError("not a type of tensor")
    return torch.from_numpy(np.array(array)).to(kind)


def gradient_of(tensor: Any) -> Any:
    return tensor.grad if tensor.is_leaf or tensor.retains_grad else None


def make_tracked(tensor: Any, gradient: Any, form: str, number: int) -> Any:
    """Make a tensor that requires a gradient. `number` is how `backward` will report that."""
    leaf = torch_module().nn.Parameter(tensor) if form == "parameter" else tensor.requires_grad_()
    leaf.grad, leaf.grader_number = gradient, number
    return leaf.clone() if form == "result" else leaf


def form_of(tensor: Any) -> str:
    if issubclass(type(tensor), torch_module().nn.Parameter):
        return "parameter"
    return "leaf" if tensor.is_leaf else "result"


def state(tensor: Any) -> tuple[Any, Any]:
    """Copy what can change in a tensor: its numbers and its gradient."""
    gradient = gradient_of(tensor)
    return tensor.detach().clone(), None if gradient is None else gradient.detach().clone()


def set_state(tensor: Any, new: tuple[Any, Any]) -> None:
    numbers, gradient = new
    if tensor.shape == numbers.shape:
        tensor.data.copy_(numbers)
    else:
        tensor.data = numbers
    if tensor.is_leaf:
        tensor.grad = gradient


def backward(result: Any, gradient: Any) -> dict[int, Any]:
    """Send a gradient back through a graph, and give what reaches the tensors of the check."""
    leaves, seen, waiting = [], set(), [result.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if hasattr(getattr(node, "variable", None), "grader_number"):
                leaves.append(node.variable)
    kept = [leaf.grad for leaf in leaves]
    for leaf in leaves:
        leaf.grad = None
    result.backward(gradient, retain_graph=True)
    found = {leaf.grader_number: leaf.grad for leaf in leaves}
    for leaf, before in zip(leaves, kept, strict=True):
        leaf.grad = before
    return found
