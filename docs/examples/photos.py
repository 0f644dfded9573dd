"""From a folder of photos to a model, and to its answers in ONNX Runtime.

python photos.py FOLDER [timm/resnet18.a1_in1k]
"""

import json
import sys

import numpy as np
import onnxruntime

import pycl_net as pn
from pycl_net.recipes import Job, Settings


def main(folder: str, pretrained: str | None = None) -> float:
    """Returns the export's accuracy on the photos that were held out."""
    job = Job(Settings(train=folder, pretrained=pretrained, output="photos.safetensors"))
    job.run()
    job.net.save("photos.onnx")

    session = onnxruntime.InferenceSession("photos.onnx")
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    right = []
    for file, label in zip(job.validate.inputs(), job.validate.y, strict=True):
        pixels = pn.load_dataset(file, labels=False, like=job.net).x[:]
        (probabilities,) = session.run(None, {"input": pixels.astype(np.float32)})
        print(file, classes[probabilities.argmax()])
        right.append(probabilities.argmax() == label)
    return float(np.mean(right))


if __name__ == "__main__":
    print(f"Accuracy: {main(*sys.argv[1:]):.1%}")
