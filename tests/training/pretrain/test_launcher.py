import traceback

from oag.errors import OagError
from oag.training.pretrain.launcher import _first_error


def test_our_own_error_in_a_ranks_log_is_shown_without_its_class():
    log = "".join(traceback.format_exception(OagError("the loss is not finite")))
    assert _first_error(f"{log}RuntimeError: connection closed\n") == "the loss is not finite"
