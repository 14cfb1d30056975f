import numpy as np

from tests.ops.case import Case, normal, uniform

X, Y = 4 * normal(2, 3, 4, 5)

CASES = [
    Case("math.abs", [X.round()], torch=lambda x: x.abs()),
    Case("math.exp", [X], numpy=np.exp, dl4j=("math.exp", X)),
    Case("math.log", [uniform(0.5, 2, 3, 4)], numpy=np.log),
    Case(
        "math.clip",
        [X],
        {"low": -1, "high": 2},
        torch=lambda x: x.clamp(-1, 2),
        dl4j=("math.clipByValue", X, -1.0, 2.0),
    ),
    Case("math.maximum", [X, Y], numpy=np.maximum),
]
