"""DeepCL's two programs, translated onto this package's net and trainer."""

from pycl_net.recipes.deepcl.options import PredictOptions, TrainOptions, parse_options
from pycl_net.recipes.deepcl.prediction import predict
from pycl_net.recipes.deepcl.training import Console, Training

__all__ = ["Console", "PredictOptions", "TrainOptions", "Training", "parse_options", "predict"]
