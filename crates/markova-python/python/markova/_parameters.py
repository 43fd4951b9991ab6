"""scikit-learn's protocol for the arguments of a constructor, without scikit-learn."""

import functools
import inspect
import reprlib
from typing import Any, Self

from markova._errors import Error

_SHORT = reprlib.Repr()
_SHORT.maxother = 200
_SHORT.maxstring = 80
_SHORT.maxdict = 12


@functools.cache
def _defaults(constructor: Any) -> dict[str, Any]:
    arguments = list(inspect.signature(constructor).parameters.values())[1:]
    return {each.name: each.default for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}


class Parameters:
    """A class whose constructor only stores each argument under its own name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. With `deep`, also those of each argument, as `outer__inner`."""
        params = {name: getattr(self, name) for name in _defaults(type(self).__init__)}
        for name, value in list(params.items()):
            if deep and isinstance(value, Parameters):
                params.update({f"{name}__{inner}": setting for inner, setting in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change some of the arguments that `get_params` lists."""
        known = _defaults(type(self).__init__)
        # An argument is replaced before anything inside it is changed.
        for path in sorted(params, key=lambda path: "__" in path):
            name, _, inner = path.partition("__")
            if name not in known or inner and not isinstance(getattr(self, name), Parameters):
                raise Error(
                    f"{type(self).__name__} has no parameter {path!r}; use one of {', '.join(self.get_params())}"
                )
            if inner:
                getattr(self, name).set_params(**{inner: params[path]})
            else:
                setattr(self, name, params[path])
        return self

    def __repr__(self) -> str:
        defaults = _defaults(type(self).__init__)
        texts = {name: _SHORT.repr(value) for name, value in self.get_params(deep=False).items()}
        changed = [f"{name}={text}" for name, text in texts.items() if text != _SHORT.repr(defaults[name])]
        return f"{type(self).__name__}({', '.join(changed)})"


class Estimator(Parameters):
    """What `clone`, `Pipeline` and `GridSearchCV` ask of an estimator."""

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False), input_tags=InputTags(allow_nan=True))
