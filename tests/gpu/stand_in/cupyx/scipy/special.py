import scipy.special
from cupy._arrays import function_of


def __getattr__(name):
    return function_of("special", scipy.special, name)
