import pytest

from oag.training.inference.predictor import PRECISION_VARIABLE


@pytest.fixture(scope="module", autouse=True)
def _fp32():
    """Results are compared to 1e-4 or better, on a GPU too. `test_gpu.py` compares bf16 with fp32."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(PRECISION_VARIABLE, "fp32")
        yield
