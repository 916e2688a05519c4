"""SciPy's special functions, imported when one is first used: the import takes 0.2 s."""

from collections.abc import Callable

from opconform.reference.bounded import Real


def _from_scipy(name: str) -> Callable[[Real], Real]:
    def function(x: Real) -> Real:
        import scipy.special

        return getattr(scipy.special, name)(x)

    return function


erf, erfc, erfinv, lgamma, digamma = map(_from_scipy, ("erf", "erfc", "erfinv", "gammaln", "psi"))
