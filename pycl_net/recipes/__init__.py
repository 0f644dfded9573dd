"""Whole jobs from plain settings: what the commands do, for use from Python."""

from pycl_net.errors import SaveError
from pycl_net.recipes.checking import gradcheck
from pycl_net.recipes.conversion import convert
from pycl_net.recipes.inspection import write_features, write_saliency
from pycl_net.recipes.job import Job, cross_validate, mean_and_spread
from pycl_net.recipes.nets import pretrained
from pycl_net.recipes.prediction import Detections, Predictions, detect_files, predict_files
from pycl_net.recipes.settings import Settings
from pycl_net.recipes.summary import summarize

__all__ = [
    "Detections",
    "Job",
    "Predictions",
    "SaveError",
    "Settings",
    "convert",
    "cross_validate",
    "detect_files",
    "gradcheck",
    "mean_and_spread",
    "predict_files",
    "pretrained",
    "summarize",
    "write_features",
    "write_saliency",
]
