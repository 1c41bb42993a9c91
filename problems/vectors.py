"""Arithmetic on a level's variables, taken together as one vector."""

import torch
from torch import Tensor

from oodnas.training.passes import Vector


def norm(vector: Vector) -> Tensor:
    result: Tensor = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(vector)))
    return result


def dot(first: Vector, second: Vector) -> Tensor:
    return torch.stack([product.sum() for product in torch._foreach_mul(first, second)]).sum()


def scale(vector: Vector, factor: Tensor | float) -> Vector:
    return list(torch._foreach_mul(vector, factor))


def add(first: Vector, second: Vector) -> Vector:
    return list(torch._foreach_add(first, second))


def subtract(first: Vector, second: Vector) -> Vector:
    return list(torch._foreach_sub(first, second))


def gradient(output: Tensor, variables: Vector, create_graph: bool = False) -> Vector:
    """Return the gradient, with zeros for unused variables. It is contiguous, as fused Adam requires."""
    if not output.requires_grad:
        return [torch.zeros_like(variable) for variable in variables]
    grads = torch.autograd.grad(output, variables, create_graph=create_graph, allow_unused=True)
    return [
        torch.zeros_like(v) if grad is None else grad.contiguous() for v, grad in zip(variables, grads, strict=True)
    ]
