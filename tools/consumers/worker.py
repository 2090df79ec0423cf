"""Convert and run models with the consumer that this interpreter has, on Python 3.7 too.

    python worker.py operators MODEL    print what the consumer says about its operators
    python worker.py run JOBS.json

A job has a `program`, its `weights`, `inputs` (an .npz, in feed order) and `done`. It leaves its
outputs in DONE.finite.npz, and in DONE why there are none. Consumers abort, so each job is forked.
"""

import json
import os
import re
import signal
import sys

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np

try:
    from paddlelite import lite
except ImportError:
    import onnxruntime
    from paddle2onnx import paddle2onnx_cpp2py_export as paddle2onnx

    lite = None


def optimise(job, target):
    opt = lite.Opt()
    opt.set_model_file(job["program"])
    opt.set_param_file(job["weights"])
    opt.set_valid_places(target)
    opt.set_model_type("naive_buffer")
    opt.set_optimize_out(target)
    opt.run()
    return target + ".nb"


def on_lite(job, inputs):
    config = lite.MobileConfig()
    config.set_model_from_file(optimise(job, "x86"))
    predictor = lite.create_paddle_predictor(config)
    for index, values in enumerate(inputs):
        predictor.get_input(index).from_numpy(values)
    predictor.run()
    outputs = [np.array(predictor.get_output(index).numpy()) for index in range(job["outputs"])]
    optimise(job, "arm")
    return outputs


def to_onnx(program, weights):
    """With the defaults of the paddle2onnx command."""
    switches = [True] * 5
    return paddle2onnx.export(program, weights, 9, *switches, {}, "onnxruntime", "", "", False)


def on_onnxruntime(job, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = to_onnx(job["program"], job["weights"])
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [feed.name for feed in session.get_inputs()]
    return session.run(None, {name: inputs[index] for index, name in enumerate(names)})


def attempt(job):
    log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    signal.setitimer(signal.ITIMER_VIRTUAL, 60)
    try:
        with np.load(job["inputs"]) as saved:
            outputs = (on_lite if lite else on_onnxruntime)(job, list(saved.values()))
        np.savez(job["done"] + ".finite.npz", *outputs)
    except Exception as error:
        os.write(2, ("\n" + " ".join(str(error).split())).encode())
    finally:
        os._exit(0)


def run(job):
    child = os.fork()
    if not child:
        attempt(job)
    status = os.waitpid(child, 0)[1]
    problem = ""
    if not os.path.exists(job["done"] + ".finite.npz"):
        with open("log", encoding="utf-8", errors="replace") as log:
            said = re.sub(r"\[[IWF] +\d[^]]*]", "", log.read()).strip().splitlines()
        problem = f"signal {status & 127}: " + " ".join(said[-3:])[-400:]
    with open(job["done"], "w", encoding="utf-8") as file:
        file.write(problem)


if __name__ == "__main__":
    if sys.argv[1] == "run":
        with open(sys.argv[2], encoding="utf-8") as listing:
            for one in json.load(listing):
                run(one)
    elif lite:
        lite.Opt().print_all_ops()
    else:
        to_onnx(sys.argv[2], "")
