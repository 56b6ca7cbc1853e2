"""Keras 3 chooses XLA where it finds a GPU. Here it is told that there is one."""

import sys
from types import SimpleNamespace

import pytest

from tests.support.notebook import alarms
from tfmagic.probe.devices import placement
from tfmagic.probe.keras.xla_choice import chooses_xla_on_gpu
from tfmagic.probe.recorder import Recorder

MODELS = {
    "Dense(2)": True,
    "LSTM(2)": False,
    "GRU(2)": False,
    "Bidirectional(layers.LSTM(2))": False,
    "LSTM(2, activation='relu')": True,
    "GRU(2, use_cudnn=False)": True,
    "SimpleRNN(2)": True,
}


@pytest.fixture
def keras(tensorflow):
    import keras

    if not hasattr(keras.Model, "_resolve_auto_jit_compile"):
        pytest.skip("only Keras 3 chooses XLA by itself")
    return keras


def tell_keras_of_a_gpu(keras, tensorflow, patch):
    choose = keras.Model._resolve_auto_jit_compile

    def with_a_gpu(model):
        with patch.context() as meanwhile:
            gpu = SimpleNamespace(device_type="GPU")
            meanwhile.setattr(tensorflow.config, "list_physical_devices", lambda *_: [gpu])
            return choose(model)

    patch.setattr(keras.Model, "_resolve_auto_jit_compile", with_a_gpu)


def model_with(keras, layer):
    return keras.Sequential([eval(f"layers.{layer}", {"layers": keras.layers})])


@pytest.mark.parametrize(("layer", "uses_xla"), MODELS.items())
def test_the_forecast_is_what_keras_chooses_on_a_gpu(keras, tensorflow, monkeypatch, layer, uses_xla):
    forecast = chooses_xla_on_gpu(model_with(keras, layer))
    tell_keras_of_a_gpu(keras, tensorflow, monkeypatch)
    monkeypatch.setattr(sys.modules["keras.src.backend.tensorflow.rnn"], "_is_gpu_available", lambda: True)

    assert forecast == model_with(keras, layer)._resolve_auto_jit_compile() == uses_xla


@pytest.mark.every_stack
def test_a_silent_fit_reads_each_steps_loss_and_that_wait_is_sync(keras, tensorflow, monkeypatch):
    model, waits, reader = model_with(keras, "Dense(1)"), [], sys.modules["keras.src.utils.python_utils"]
    model.compile("sgd", "mse")
    read = reader.pythonify_logs

    def read_after_a_second(logs):
        waits.extend(1.0 for each in (logs or {}).values() if hasattr(each, "_numpy"))
        return read(logs)

    monkeypatch.setattr(reader, "pythonify_logs", read_after_a_second)
    monkeypatch.setattr(placement, "is_asynchronous", lambda: True)
    recorder = Recorder(depth="lines", clock=lambda: sum(waits))
    recorder.start()
    try:
        model.fit(tensorflow.ones((20, 1)), tensorflow.ones((20, 1)), batch_size=1, verbose=0)
    finally:
        recorder.stop()

    run = recorder.recording().run
    in_the_account = sum(each.seconds for each in run.account.walk() if each.name == "waiting for the device")
    assert run.split.sync == in_the_account == sum(waits) >= 20


def test_a_strategy_and_op_determinism_keep_xla_off(keras, tensorflow):
    from tensorflow.python.framework import config

    with tensorflow.distribute.OneDeviceStrategy("CPU:0").scope():
        assert not chooses_xla_on_gpu(model_with(keras, "Dense(2)"))
    config.enable_op_determinism()
    try:
        assert not chooses_xla_on_gpu(model_with(keras, "Dense(2)"))
    finally:
        config.disable_op_determinism()


@pytest.mark.parametrize("layer", ["BatchNormalization()", "Dropout(0.3)", "GaussianNoise(0.1)"])
def test_an_everyday_fit_raises_no_alarm_under_xla(keras, tensorflow, notebook, monkeypatch, layer):
    tell_keras_of_a_gpu(keras, tensorflow, monkeypatch)
    notebook.run(f"""
        x, y = np.random.rand(100, 8).astype("float32"), np.random.rand(100).astype("float32")
        layers = keras.layers
        hidden = [layers.Dense(8, "relu"), layers.{layer}]
        model = keras.Sequential([keras.Input((8,)), *hidden, layers.Dense(1)])
        model.compile("sgd", "mse")
    """)
    report = notebook.compare("model.fit(x, y, epochs=2, verbose=0)", "--budget 2")

    assert report.runs[0].uses_xla
    assert alarms(report) == []
