"""Edits of a whole ProgramDesc, for a consumer that cannot take it node by node."""

from collections.abc import Iterator

from opledger.analysis.framework import Conversion
from opledger.domain.receipts import Rewrite
from opledger.frameworks.paddle.consumers.retyping import with_loadable_weights
from opledger.frameworks.paddle.consumers.widening import with_scalars_as_vectors
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.formats.programdesc import ProgramDesc
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.rewrites.common import is_before
from opledger.frameworks.paddle.routes import Loader

_FIRST_WITH_SCALARS = "2.5.0"
"""Earlier releases write a shape that they do not know as later ones write a scalar's."""


def preparations(
    program: PaddleProgram, origin: Origin, first_origin: Origin, loader: Loader
) -> Iterator[Conversion]:
    """The program with the fewest edits, then more. `first_origin` is that of the user's file."""
    if not isinstance(program, ProgramDesc):
        yield Conversion(program)
        return
    rewrites: list[Rewrite] = []
    if retyped := with_loadable_weights(program, origin, loader):
        program, action = retyped, "store weights in types that it loads, and cast them back"
        rewrites = [Rewrite(action=action)]
    yield Conversion(program, rewrites=rewrites)
    has_scalars = not any(is_before(each, _FIRST_WITH_SCALARS) for each in first_origin.candidates)
    if has_scalars and (widened := with_scalars_as_vectors(program, origin, loader.release)):
        action = "give 0-D tensors the shape [1]"
        yield Conversion(widened, rewrites=[*rewrites, Rewrite(action=action)])
