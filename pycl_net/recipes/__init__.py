"""Whole jobs from plain settings: what the commands do, for use from Python."""

from pycl_net.recipes.conversion import convert
from pycl_net.recipes.job import Job
from pycl_net.recipes.outputs import SaveError
from pycl_net.recipes.prediction import Predictions, predict_files
from pycl_net.recipes.settings import Settings

__all__ = ["Job", "Predictions", "SaveError", "Settings", "convert", "predict_files"]
