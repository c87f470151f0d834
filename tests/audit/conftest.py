from tests.command.harness import seguard  # noqa: F401
from tests.llamaindex.conftest import _no_hosted_defaults  # noqa: F401
