import subprocess
import sys

from oag.graph.spark.session import _zip_package


def test_an_executor_loads_the_linkers_models_from_the_zipped_package(tmp_path):
    script = f"""
import sys
sys.path.insert(0, {str(_zip_package(tmp_path))!r})
from oag.etl.link import scoring
assert ".zip" in scoring.__file__
assert scoring.Model.load("organizations").weights
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
