import random
import time
from concurrent.futures import ThreadPoolExecutor

from pdl_tasks.execution.worker import MemoryGate


def test_folds_side_by_side_fit_in_memory_and_an_oversized_one_runs_alone():
    gate, inside, seen = MemoryGate(), [], []

    def fold(size):
        with gate.admit(size, capacity=10):
            inside.append(size)
            time.sleep(0.003)
            seen.append(list(inside))
            inside.remove(size)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(fold, random.Random(0).choices([1, 2, 4, 7, 25], k=80)))
    assert len(seen) == 80
    assert all(sum(sizes) <= 10 or sizes == [25] for sizes in seen)
    assert max(map(len, seen)) > 1
