import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dedupe_spark.errors import DedupeError
from dedupe_spark.publishing.locking import Lease, locked
from dedupe_spark.storage.files import Storage


def test_of_two_leases_taken_at_once_one_is_held(tmp_path):
    storage, one_stopped = Storage(None), threading.Event()

    def contend(_):
        try:
            with Lease(storage, str(tmp_path), beat_seconds=0.2):
                return one_stopped.wait(60)
        except DedupeError:
            one_stopped.set()
            return False

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(contend, range(2))) == [False, True]


def test_a_dead_lease_is_taken_over_and_its_owner_cannot_publish(tmp_path):
    storage = Storage(None)
    with Lease(storage, str(tmp_path), beat_seconds=3600) as stalled, Lease(storage, str(tmp_path), 0.02) as successor:
        successor.confirm()
        with pytest.raises(DedupeError, match="another took over"):
            stalled.confirm()


def test_a_second_driver_stops_where_the_systems_lock_holds_on_one_machine_only(tmp_path, monkeypatch):
    """As on FUSE mounts and NFS with `nolock`, where each machine is granted the lock."""
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    storage = Storage(None)

    def second_driver():
        with locked(storage, str(tmp_path)):
            pass

    with locked(storage, str(tmp_path)) as confirm, ThreadPoolExecutor(1) as elsewhere:
        with pytest.raises(DedupeError, match="Another run is writing"):
            elsewhere.submit(second_driver).result()
        confirm()


def test_a_stalled_run_whose_last_beat_brought_its_claim_back_cannot_publish(tmp_path):
    storage = Storage(None)
    with Lease(storage, str(tmp_path), beat_seconds=3600) as stalled:
        [claim] = (tmp_path / ".claims").iterdir()
        with Lease(storage, str(tmp_path), 0.02):
            claim.write_text("holding 7")
            while not any(path.read_text().startswith("holding") for path in {*claim.parent.glob("*.claim")} - {claim}):
                time.sleep(0.01)
            with pytest.raises(DedupeError, match="another took over"):
                stalled.confirm()
