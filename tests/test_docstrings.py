"""Every public class and method has a docstring that stands alone, and its examples run."""

import doctest
import inspect
import re
import typing

import pytest

import rdr
import rdr.sklearn
from tests.conftest import MODELS, make_frame


def public_classes():
    frame = make_frame(60)
    results = rdr.RenyiDR.from_formula("y ~ a + b", frame).fit(1)
    outcomes = [
        results.get_influence("approx"),
        results.select_dimension(max_dim=1),
        results.select_alpha([0.5, 0.8]),
        results.test_predictors(),
        rdr.compare([results]),
    ]
    modules = (
        rdr.kernels,
        rdr.bandwidths,
        rdr.divergences,
        rdr.scatter,
        rdr.penalties,
        rdr.datasets,
        rdr.sklearn,
    )
    things = [getattr(module, name) for module in (rdr, *modules) for name in module.__all__]
    return [*things, *map(type, outcomes)]


def public_functions():
    for thing in public_classes():
        members = inspect.getmembers(thing) if inspect.isclass(thing) else [("", thing)]
        for name, member in members:
            ours = str(getattr(member, "__module__", "")).startswith("rdr.")
            if inspect.isroutine(member) and ours and not name.startswith("_"):
                yield member


def test_every_argument_and_result_is_described():
    faults = set()
    for function in public_functions():
        text, signature = inspect.getdoc(function) or "", inspect.signature(function)
        if signature.return_annotation is typing.NoReturn:
            continue
        described = " ".join(re.findall(r"^[\w*, ]+(?= : |$)", text, re.MULTILINE))
        missing = set(signature.parameters) - {"self", *re.findall(r"\w+", described)}
        if signature.return_annotation is not None and "Returns\n" not in text:
            missing.add("Returns")
        if missing:
            faults.add(f"{function.__module__}.{function.__qualname__}: {sorted(missing)}")
    assert not faults, "\n".join(sorted(faults))


@pytest.mark.parametrize("model", MODELS)
def test_a_models_docstring_stands_alone_and_runs(model):
    for part in ".. math::", "Parameters\n", "References\n", "Examples\n":
        assert part in model.__doc__
    for argument in inspect.signature(model).parameters.keys() - {"study"} | {"weights", "groups"}:
        assert re.search(rf"^ *{argument} : ", model.__doc__, re.MULTILINE), argument
    example = doctest.DocTestParser().get_doctest(model.__doc__, {}, model.__name__, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted
    assert not outcome.failed
