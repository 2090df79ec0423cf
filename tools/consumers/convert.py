"""The sweep's task that converts a model with the installed consumer, and runs the result.

It must keep working on Python 3.7. A job with `list` asks what the tool says about its operators.
"""

import importlib.util
import os
import pickle
import re
import signal
import sys

import numpy as np

TOOL = os.environ["OPLEDGER_CONSUMER"]
# paddle2onnx 2 has its optimiser install what is missing.
os.environ.update(PIP_NO_INDEX="1", POLYGRAPHY_INSTALL_CMD="false", MKL_NUM_THREADS="1")


class Lite:
    is_forked = True
    """Each model gets a process of its own, since the tool aborts, and writes out of bounds."""

    def __init__(self):
        self.lite = importlib.import_module("paddlelite.lite")

    def optimise(self, program, place):
        opt = self.lite.Opt()
        opt.set_model_file(program)
        opt.set_param_file("model.pdiparams")
        opt.set_valid_places(place)
        opt.set_model_type("naive_buffer")
        opt.set_optimize_out(place)
        opt.run()

    def load(self, program):
        self.optimise(program, "x86")
        config = self.lite.MobileConfig()
        config.set_model_from_file("x86.nb")
        self.predictor = self.lite.create_paddle_predictor(config)

    def run(self, feed, outputs):
        for index, values in enumerate(feed.values()):
            self.predictor.get_input(index).from_numpy(values)
        self.predictor.run()
        return [np.array(self.predictor.get_output(n).numpy()) for n in range(len(outputs))]

    def list(self, program):
        self.lite.Opt().print_all_ops()


class ToOnnx:
    def __init__(self):
        self.runtime = importlib.import_module("onnxruntime")
        self.runtime.disable_telemetry_events()
        self.is_forked = importlib.import_module("importlib.metadata").version(TOOL) < "2"
        if self.is_forked:  # its package would import Paddle, which makes a fork slow
            sys.path += importlib.util.find_spec(TOOL).submodule_search_locations
            self.tool = importlib.import_module("paddle2onnx_cpp2py_export")
            return
        self.tool = importlib.import_module(TOOL)
        for name in ("polygraphy.backend.onnx", "onnx_graphsurgeon", "sympy"):
            importlib.import_module(name)

    def list(self, program):
        """With the defaults of the paddle2onnx command."""
        if self.is_forked:
            options = [9, *[True] * 5, {}, "onnxruntime", "", "", False]
            return self.tool.export(program, "model.pdiparams", *options)
        self.tool.export(program, "model.pdiparams", "model.onnx", 9)
        with open("model.onnx", "rb") as file:
            os.remove(file.name)
            return file.read()

    def load(self, program):
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = self.runtime.InferenceSession(
            self.list(program), options, providers=["CPUExecutionProvider"]
        )

    def run(self, feed, outputs):
        return self.session.run(None, {n.name: feed[n.name] for n in self.session.get_inputs()})


class OpenVino:
    is_forked = False
    """It raises errors, and takes longer to start than to convert a model."""

    def __init__(self):
        self.module, self.core = importlib.import_module("openvino"), None
        if not hasattr(self.module, "Core"):
            self.module = importlib.import_module("openvino.runtime")

    def list(self, program):
        self.core = self.core or self.module.Core()
        return self.core.read_model(program)

    def load(self, program):
        model = self.list(program)
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"}
        self.compiled = self.core.compile_model(model, "CPU", options)
        self.request = self.compiled.create_infer_request()

    def run(self, feed, outputs):
        """Outputs go by name, since it does not always keep their order."""
        read = {name for port in self.compiled.inputs for name in port.get_names()}
        results = self.request.infer({name: feed[name] for name in feed if name in read})
        ports = [self.compiled.output(name) for name in outputs] if len(outputs) > 1 else [0]
        return [np.array(results[port]) for port in ports]


tool = {"paddle-lite": Lite, "paddle2onnx": ToOnnx, "openvino": OpenVino}[TOOL]()


def array(plain):
    return np.frombuffer(plain[2], plain[0]).reshape(plain[1]).copy()


def outputs_of(job, program):
    """For each set of inputs."""
    tool.load(program)
    found = []
    for feed in job["feeds"]:
        results = tool.run({name: array(feed[name]) for name in job["inputs"]}, job["outputs"])
        found.append(tuple((str(each.dtype), each.shape, each.tobytes()) for each in results))
    if job["for_arm"] and isinstance(tool, Lite):
        tool.optimise(program, "arm")
    return found


def summary(text):
    """The end of what the tool said, without its time stamps and source locations."""
    text = re.sub(r"\x1b\[[\d;]*m|\[[IWF] +\d[^]]*]|(Exception from|at) \S+:\d+:?", "", text)
    lines = [line for line in text.splitlines() if line.strip() and "[Paddle2ONNX] " not in line]
    errors = [line for line in text.splitlines() if "[ERROR]" in line]
    said = " ".join(" ".join(errors[:1] or lines[-2:]).split())
    said = re.sub(
        r"^(\d\. Model is .*?(loaded!|successfully)|Loading params data from \S+) ", "", said
    )
    return re.sub(r"\S*/(?=\S+\.\w)", "", said)[-200:]


def forked(job, program):
    for name in ("result", "x86.nb"):
        if os.path.exists(name):
            os.remove(name)
    child = os.fork()
    if not child:
        log = os.open("said", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1)
        os.dup2(log, 2)
        signal.setitimer(signal.ITIMER_PROF, job["seconds"])
        signal.alarm(int(job["seconds"] * 20))
        try:
            if job.get("list"):
                tool.list(program)
            else:
                found = outputs_of(job, program)
                with open("result", "wb") as file:
                    pickle.dump(found, file)
        except Exception as error:
            os.write(2, ("\n\n" + " ".join(str(error).split())).encode())
        finally:
            os._exit(0)
    number = os.waitpid(child, 0)[1] & 127
    if os.path.exists("result"):
        with open("result", "rb") as file:
            return pickle.load(file)
    with open("said", encoding="utf-8", errors="replace") as file:
        said = file.read()
    if job.get("list"):
        return [said]
    if number not in (0, signal.SIGABRT):
        timed_out = number in (signal.SIGPROF, signal.SIGALRM)
        return ["it does not finish" if timed_out else f"it crashes with signal {number}"]
    return [summary(said) or "it stops"]


def perform(job):
    """Yields the outputs for each set of inputs, or one error."""
    program = "model" + job["suffix"]
    for name, content in ((program, job["program"]), ("model.pdiparams", job["weights"])):
        with open(name, "wb") as file:
            file.write(content)
    try:
        if tool.is_forked or job.get("list"):
            yield from forked(job, program)
        else:
            yield from outputs_of(job, program)
    except Exception as error:
        yield summary(" ".join(str(error).split())) or type(error).__name__
    os.remove(program)
