"""The names of the types that ops and graphs work in."""

INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = ("bfloat16", "float16", "float32", "float64")
ALL = ("bool", *INTEGERS, *FLOATS, "complex64", "complex128")
