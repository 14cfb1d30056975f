import pytest

from tests.released.surface import accepts_all_calls_of, current, recorded


@pytest.fixture(scope="module")
def surface():
    for extra in "fastapi_offline", "optuna", "pyspark", "sklearn":
        pytest.importorskip(extra)
    return current()


def test_what_was_released_still_works(surface):
    broken = {
        name + old: surface.get(name, "gone")
        for name, old in recorded().items()
        if name not in surface or not accepts_all_calls_of(surface[name], old)
    }
    assert not broken


def test_what_is_public_is_recorded(surface):
    new = dict(surface.items() - recorded().items())
    assert not new, "If these are meant for ever, run `python -m tests.released.surface`."


@pytest.mark.parametrize(
    ("new", "holds"),
    [
        ("(a b= d=; c= e=)", True),
        ("(a= b= c=)", True),
        ("(a b=)", False),
        ("(a b; c=)", False),
        ("(a; b= c=)", False),
        ("(a d= b=; c=)", False),
        ("(a b=; c= d)", False),
        ("", False),
    ],
)
def test_which_changes_of_a_signature_break_a_call(new, holds):
    assert accepts_all_calls_of(new, "(a b=; c=)") == holds
