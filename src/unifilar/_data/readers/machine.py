"""A ``machine.json``, as a model to simulate."""

from unifilar._core import text_of
from unifilar._data.model import Model, model_of
from unifilar._data.readers.options import ReadRequest
from unifilar._data.transducer import parse_transducer


def read_machine(request: ReadRequest) -> Model:
    return model_of(parse_transducer(text_of(request.file)))
