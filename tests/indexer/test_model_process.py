"""The GPU code path, run on the CPU: float16 graphs, batching and the shared model process."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from skimage import data as samples

from regio_indexer.analysis import analyse_all_stages
from regio_indexer.describe.embeddings import dequantise_vectors
from regio_indexer.errors import ModelError
from regio_indexer.inference import messages, model_process, runners
from regio_indexer.inference.batching import DynamicBatcher
from regio_indexer.owlvit.model import OwlVit
from regio_indexer.profiles import RuntimeConfig
from regio_indexer.siglip.model import Siglip
from regio_indexer.workers.pool import LocalWorkerPool
from tests.synthetic_photos import encode_image
from tests.tiny_model import GRID_SIZE, PATCH_SIZE, write_siglip_checkpoint

DEVICE, SIDE = "shared-cpu", GRID_SIZE * PATCH_SIZE


@pytest.fixture(autouse=True, scope="module")
def isolate_model_process():
    """Use a unique socket address, so that concurrent test runs get separate model processes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", f"test-{os.getpid()}")
        yield


def list_model_processes():
    processes = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if model_process.__name__ in process.cmdline():
                processes.append(process)
    return processes


def make_images(count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, SIDE, SIDE, 3), np.uint8)


def are_close(actual, expected):
    return all(
        a.shape == b.shape and np.abs(a - b).max() < 0.02
        for a, b in zip(actual, expected, strict=True)
    )


@pytest.fixture(scope="module")
def reference_runner(siglip_checkpoint):
    return Siglip(siglip_checkpoint, "cpu", int8=False).runner


@pytest.fixture
def shared_runner(siglip_checkpoint):
    with closing(Siglip(siglip_checkpoint, DEVICE).runner) as runner:
        yield runner


def test_float16_batch_matches_unbatched_float32(siglip_checkpoint, detector_checkpoint):
    for model_class, directory in (Siglip, siglip_checkpoint), (OwlVit, detector_checkpoint):
        unbatched = model_class(directory, "cpu", int8=False).runner
        outputs = [name for name in unbatched.shapes if name != "pixels"]
        with closing(model_class(directory, DEVICE).runner) as batched:
            assert are_close(
                batched.run(make_images(5), outputs), unbatched.run(make_images(5), outputs)
            )


def test_concurrent_callers_share_one_process(siglip_checkpoint, reference_runner):
    def run_requests(seed):
        outputs = ["values", "early", "logits"][seed % 3 :]
        with closing(Siglip(siglip_checkpoint, DEVICE).runner) as runner:
            for iteration in range(10):
                images = make_images(1 + (seed + iteration) % 4, 100 * seed + iteration)
                assert are_close(runner.run(images, outputs), reference_runner.run(images, outputs))

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(run_requests, range(12)))
    assert len(list_model_processes()) == 1


def test_queued_requests_are_batched_in_bounded_padded_sizes(siglip_checkpoint, reference_runner):
    session = Siglip(siglip_checkpoint, DEVICE).create_session("pictures")
    run, sizes, started, released = session.run, [], threading.Event(), threading.Event()

    def run_when_released(names, inputs):
        sizes.append(len(inputs["pixels"]))
        started.set()
        released.wait()
        return run(names, inputs)

    session.run, batcher = run_when_released, DynamicBatcher(session, 8)
    requests = [make_images(count, seed) for seed, count in enumerate([1, 4, 1, 1, 4, 4, 1])]
    futures = []
    for images in requests:
        futures.append(batcher.submit(images, ["values"]))
        started.wait()
    released.set()
    for images, future in zip(requests, futures, strict=True):
        assert are_close(future.result(), reference_runner.run(images, ["values"]))
    assert sizes == [4, 8, 8, 4]


@given(st.lists(st.integers(0, 300_000), max_size=3))
def test_arrays_round_trip_through_socket(sizes):
    arrays = [np.arange(size, dtype=np.int32) for size in sizes]
    reader, writer = socket.socketpair()
    with reader, writer, ThreadPoolExecutor(1) as sender:
        sender.submit(messages.send_message, writer, arrays)
        received = messages.receive_message(reader)
    assert all(np.array_equal(a, b) for a, b in zip(arrays, received, strict=True))


def test_workers_share_one_process_and_agree_with_the_cpu(
    siglip_checkpoint, detector_checkpoint, shared_runner
):
    photos = [encode_image(photo) for photo in (samples.coffee(), samples.astronaut())]
    on_cpu = [
        analyse_all_stages(
            p, "learned", RuntimeConfig(siglip_checkpoint, "cpu", detector_checkpoint)
        )
        for p in photos
    ]
    with closing(LocalWorkerPool(2)) as workers:
        runtime = RuntimeConfig(siglip_checkpoint, DEVICE, detector_checkpoint)
        futures = [workers.submit(analyse_all_stages, p, "learned", runtime) for p in photos]
        for future, expected in zip(futures, on_cpu, strict=True):
            region_pair = future.result().regions, expected.regions
            a, b = (dequantise_vectors(regions.descriptors).mean(axis=0) for regions in region_pair)
            assert a @ b / np.linalg.norm(a) / np.linalg.norm(b) > 0.95
            assert len(region_pair[0].objects.detections)
        assert len(list_model_processes()) == 1


def test_disconnect_mid_request_does_not_affect_other_callers(shared_runner, reference_runner):
    before = list_model_processes()
    with model_process.open_connection(DEVICE) as connection:
        connection.sendall(np.array([1, 1000], np.int64).tobytes())
    assert are_close(
        shared_runner.run(make_images(1), ["values"]),
        reference_runner.run(make_images(1), ["values"]),
    )
    assert list_model_processes() == before


def test_killed_process_restarts_and_exits_after_last_client(shared_runner, reference_runner):
    (first,) = list_model_processes()
    first.suspend()
    threading.Timer(0.1, first.kill).start()  # while the request is in flight
    assert are_close(
        shared_runner.run(make_images(2), ["values"]),
        reference_runner.run(make_images(2), ["values"]),
    )
    (second,) = list_model_processes()
    assert second != first
    shared_runner.close()
    second.wait(60)


def test_timeout_raises_and_late_response_is_discarded(
    shared_runner, reference_runner, monkeypatch
):
    (process,) = list_model_processes()
    process.send_signal(signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch, pytest.raises(ModelError, match="has not answered"):
            patch.setattr(runners, "RESPONSE_TIMEOUT_SECONDS", 0.2)
            shared_runner.run(make_images(1, seed=1), ["values"])
    finally:
        process.resume()
    assert are_close(
        shared_runner.run(make_images(1), ["values"]),
        reference_runner.run(make_images(1), ["values"]),
    )


def test_failed_run_reports_cause_and_restarts_process(shared_runner, reference_runner):
    (first,) = list_model_processes()
    with pytest.raises(ModelError, match=r"the model failed.*nonsense"):
        shared_runner.run(make_images(1), ["nonsense"])
    first.wait(60)
    assert are_close(
        shared_runner.run(make_images(1), ["values"]),
        reference_runner.run(make_images(1), ["values"]),
    )


def test_a_process_that_cannot_start_is_an_error(siglip_checkpoint, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"broken-{os.getpid()}")
    monkeypatch.setattr("sys.executable", "false")
    with pytest.raises(ModelError, match="died 3 times"):
        Siglip(siglip_checkpoint, DEVICE).prepare_cache(print)


def write_scaled_checkpoint(directory, name, factor):
    weights = load_file(write_siglip_checkpoint(directory) / "model.safetensors")
    weights[f"vision_model.{name}"] *= factor
    save_file(weights, directory / "model.safetensors")
    return directory


def test_tokens_beyond_float16_pass_through_the_layers(tmp_path):
    directory = write_scaled_checkpoint(tmp_path, "embeddings.position_embedding.weight", 1e7)
    expected = Siglip(directory, "cpu", int8=False).runner.run(make_images(1), ["values"])
    with closing(Siglip(directory, DEVICE).runner) as runner:
        assert are_close(runner.run(make_images(1), ["values"]), expected)
        with pytest.raises(ModelError, match="too large for float16"):
            runner.run(make_images(1), ["early"])
