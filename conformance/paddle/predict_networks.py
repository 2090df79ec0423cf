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
    names = predictor.get_output_names()
    for file, divisor in (("halved.npz", 2), ("predicted.npz", 1)):
        for name, values in np.load(folder / "inputs.npz").items():
            is_data = values.dtype.kind == "f" and name not in ("im_shape", "scale_factor")
            predictor.get_input_handle(name).copy_from_cpu(values / divisor if is_data else values)
        predictor.run()
        np.savez(folder / file, *[predictor.get_output_handle(n).copy_to_cpu() for n in names])
    print(json.dumps(names), flush=True)
