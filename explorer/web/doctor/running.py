"""The doctor's work, in a worker that ends with it: it takes seconds, and much memory."""

from functools import lru_cache, partial

from explorer import policy, worker
from explorer.doctor import examine
from explorer.doctor.compare import compare_sides
from explorer.doctor.compare.side import Side
from explorer.doctor.of_specs import load_and_check, load_and_compare
from explorer.findings import Report
from explorer.loading.spec import Spec

# A live object cannot leave the server, and a user's class needs a worker with no memory cap.
STAY_PUT = ("object", "code")


def _deadline() -> float:
    return 2 * policy.current().load_seconds + 3 * policy.current().deadline()


@lru_cache(maxsize=64)
def checked(spec: Spec, name: str) -> Report:
    """`name` is for the cache: findings quote it, and specs are equal whatever their names."""
    if spec.source in STAY_PUT:
        return worker.run(examine.check, spec, deadline=_deadline(), lane="doctor")
    return worker.run_once(f"Checking {name}", load_and_check, spec, deadline=_deadline())


def compared(old: Spec, new: Spec) -> Report:
    if old.source in STAY_PUT or new.source in STAY_PUT:
        run = partial(worker.run, deadline=_deadline(), lane="doctor")
        return compare_sides(Side.through(run, old), Side.through(run, new))
    return worker.run_once("Comparing", load_and_compare, old, new, deadline=_deadline())
