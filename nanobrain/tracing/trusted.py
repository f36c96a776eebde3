"""The library code that is known to be pure. Whatever is not listed here is taken to have effects."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their functions and classes depend on their arguments alone, apart from those listed further down.
_MODULES = _words(
    "abc bisect cmath collections copy dataclasses enum fractions functools heapq itertools math numbers operator "
    "re reprlib statistics string types typing numpy nanobrain.core nanobrain.nn.layers nanobrain.nn.losses "
    "nanobrain.nn.module"
)
_IMPURE_MODULES = _words("numpy.random numpy.testing numpy.ctypeslib numpy.f2py numpy.lib.format numpy.lib.npyio")
_IMPURE_IN_NUMPY = _words(
    "load loadtxt genfromtxt fromfile fromregex memmap save savez savez_compressed savetxt info show_config "
    "show_runtime seterr geterr seterrcall setbufsize set_printoptions get_printoptions"
)
_PURE_BUILTINS = _words(
    "abs all any ascii bin bool bytes callable chr classmethod complex dict divmod enumerate filter float format "
    "frozenset hash hex id int isinstance issubclass iter len list map max min next object oct ord pow property range "
    "repr reversed round set slice sorted staticmethod str sum super tuple type zip "
    "delattr dir getattr hasattr setattr vars"
)

# These get at attributes that the code does not name.
REFLECTIVE = _words(
    "delattr dir getattr hasattr setattr vars attrgetter methodcaller asdict astuple __dict__ __getattr__ "
    "__getattribute__ __setattr__ __delattr__ __getstate__ __reduce__ __reduce_ex__"
)
# Attributes that lead from a harmless object to files, frames or the whole interpreter.
ESCAPES = _words(
    "tofile dump ctypes __globals__ __builtins__ __closure__ __subclasses__ __self__ __func__ __wrapped__ "
    "__mro__ __bases__ __base__ mro gi_frame tb_frame"
)
# The attributes of a Value, other than .data, that hold numbers which change.
GRADIENTS = _words("grad local_grads zero_grad")
# These let one piece of code treat a float and a Value differently.
TYPE_TESTS = _words(
    "isinstance issubclass type hasattr getattr callable isscalar isreal iterable result_type __class__"
)


def is_pure(module: str, name: str) -> bool:
    """Whether this function or class of a library is known to be pure."""
    if module == "builtins":
        return name in _PURE_BUILTINS or name.endswith(("Error", "Exception", "Warning", "StopIteration"))
    if module == "argparse" and name in ("Namespace", "_AttributeHolder"):
        return True
    parts = module.lstrip("_").split(".")
    packages = {".".join(parts[: i + 1]) for i in range(len(parts))}
    if parts[0] == "numpy" and name in _IMPURE_IN_NUMPY:
        return False
    return not packages.isdisjoint(_MODULES) and packages.isdisjoint(_IMPURE_MODULES)
