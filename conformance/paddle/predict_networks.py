"""Runs each folder's model on its inputs.npz, in this Paddle: python predict_networks.py FOLDER...

A run on halved inputs comes first, so that anything it leaves behind shows in the second.
"""

import json
import sys
from pathlib import Path

import numpy as np
from paddle import inference

for folder in map(Path, sys.argv[1:]):
    (program,) = (*folder.glob("model.json"), *folder.glob("model.pdmodel"))
    config = inference.Config(str(program), str(folder / "model.pdiparams"))
    config.disable_glog_info()
    config.disable_mkldnn()
    predictor = inference.create_predictor(config)
    for is_first in (True, False):
        for name, values in np.load(folder / "inputs.npz").items():
            halve = is_first and values.dtype.kind == "f"
            predictor.get_input_handle(name).copy_from_cpu(values / 2 if halve else values)
        predictor.run()
    names = predictor.get_output_names()
    outputs = [predictor.get_output_handle(name).copy_to_cpu() for name in names]
    np.savez(folder / "predicted.npz", *outputs)
    print(json.dumps(names), flush=True)
