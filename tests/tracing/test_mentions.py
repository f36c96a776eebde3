"""Bytecode differs between versions of Python. What is read from it must not."""

import pytest

from nanobrain.tracing.mentions import mentions


@pytest.mark.parametrize(
    ("method", "is_on_self"),
    [
        (lambda self, x: self.grad * x, True),
        (lambda self, x: x * self.grad, True),
        (lambda self, x: self * x.grad, False),
    ],
)
def test_an_attribute_of_self_is_told_from_another(method, is_on_self):
    assert [attribute.is_on_self for attribute in mentions(method.__code__).attributes] == [is_on_self]
