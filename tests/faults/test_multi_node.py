"""Multi-node setups on loopback: servers sharing a database, a replica and a Dask cluster."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

import regio
from regio.ingest import Report
from regio_sql import embedded
from tests.faults.conftest import BULK_PHOTO_COUNT
from tests.processes import wait_until
from tests.servers import assert_fully_indexed, inject_fault, run_in_process_server
from tests.synthetic_photos import generate_photo, list_scene_names, read_labels


def test_two_servers_share_a_database(app, shared_data_directory, photos, bulk_directory, tmp_path):
    with run_in_process_server(tmp_path, app.database.url) as other, ThreadPoolExecutor() as pool:
        reports = list(
            pool.map(
                lambda collection: collection.index(bulk_directory),
                [photos, other.collection(photos.name)],
            )
        )
    assert sum(report.added for report in reports) == BULK_PHOTO_COUNT
    assert_fully_indexed(shared_data_directory, photos, bulk_directory)


def test_replica_serves_searches_replicates_and_rejects_writes(
    app, trained_collection, tmp_path, monkeypatch
):
    backup_options = [
        "--write-recovery-conf",
        "--checkpoint=fast",
        "--no-sync",
        "--pgdata",
        tmp_path / "cluster",
    ]
    subprocess.run(
        [embedded.ensure_program("pg_basebackup"), "--dbname", app.database.url, *backup_options],
        check=True,
    )
    monkeypatch.setattr(  # a read-only replica cannot set a password
        embedded.server, "_require_passwords", "postgresql://postgres@/regio?host={}".format
    )
    with (
        embedded.run_postgres(tmp_path) as url,
        run_in_process_server(tmp_path / "data", url) as client,
    ):
        replica = client.collection(trained_collection.name)
        assert (
            list_scene_names(replica.search(image=generate_photo("safari", 7), limit=3))
            == ["safari"] * 3
        )
        trained_collection.upload({"new": generate_photo("odd", 7)})
        trained_collection.rules.set("elephant", "snow", 0)
        wait_until(lambda: read_labels(replica) == read_labels(trained_collection))
        with pytest.raises(regio.StateError, match="only searches"):
            replica.remove("new")


def test_dask_indexing_survives_worker_loss(
    app, shared_data_directory, photos, bulk_directory, tmp_path
):
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster, set_as_default=False) as dask,
        run_in_process_server(
            tmp_path, app.database.url, scheduler=cluster.scheduler_address
        ) as client,
    ):
        worker_pid = min(dask.run(os.getpid).values())
        kill = inject_fault(lambda: os.kill(worker_pid, signal.SIGKILL))
        report = client.collection(photos.name).index(bulk_directory, progress=kill)
        executed_counts = dask.run(lambda dask_worker: dask_worker.state.executed_count)
    assert report == Report(added=BULK_PHOTO_COUNT)
    assert sum(executed_counts.values())
    assert_fully_indexed(shared_data_directory, photos, bulk_directory)
    remote, local = (
        photos.annotate(photos.image(f"{bulk_directory.name}/007.png").id),
        photos.annotate(bulk_directory / "007.png"),
    )
    assert [region.box for region in remote.regions] == [region.box for region in local.regions]


def test_upload_survives_scheduler_restart(app, photos, tmp_path):
    def create_cluster(port, workers):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            scheduler_port=port,
            dashboard_address=None,
        )

    with (
        create_cluster(0, workers=0) as first,
        run_in_process_server(
            tmp_path, app.database.url, scheduler=first.scheduler_address
        ) as client,
        ThreadPoolExecutor() as pool,
    ):
        port = first.scheduler.port
        upload = pool.submit(client.collection(photos.name).upload, {"a": generate_photo("odd", 1)})
        wait_until(lambda: first.scheduler.tasks)
        first.close()
        with create_cluster(port, workers=1):
            assert upload.result() == Report(added=1)
