"""Runs `fieldcast`, and blocks between two batches so that a test can interrupt it there.

It creates the file `paused` after `SAVED_BATCH_COUNT` batches, and continues once the file `continue` exists.
"""

import itertools
import time
from pathlib import Path

from fieldcast.cli import main
from fieldcast.execution import checkpoints, local_executor

SAVED_BATCH_COUNT = 3

if __name__ == "__main__":
    checkpoints._FLUSH_INTERVAL_SECONDS = local_executor.SAMPLING_SECONDS = local_executor.MIN_PARALLEL_SECONDS = 0
    save_result, counter = checkpoints.CheckpointStore.save_result, itertools.count(1)

    def save_and_pause(self, batch_index, read_tables):
        save_result(self, batch_index, read_tables)
        if next(counter) == SAVED_BATCH_COUNT:
            Path("paused").touch()
            while not Path("continue").exists():
                time.sleep(0.02)

    checkpoints.CheckpointStore.save_result = save_and_pause
    main()
