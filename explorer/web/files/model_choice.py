"""Chooses the column under which Files audits a data set, until the visitor picks one."""

from contextlib import suppress

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.corpus import records, shards
from explorer.corpus.reader import Reader
from explorer.corpus.rows import Skipped
from explorer.loading.catalogue import DEFAULTS
from explorer.loading.spec import Spec
from explorer.tools.audit import data_set, sources
from explorer.web.backend.uploaded_files import (
    ROWS_LOOKED_AT,
    Source,
    files_in,
    shards_in,
)
from explorer.web.backend.visitors import Visitor

# The problems that an audit finds in ids that another tokenizer made.
MISFITS = {
    "id-out-of-range",
    "non-canonical",
    "not-the-template",
    "wrong-tokenizer",
    "ids-overflow",
}
IDS_LOOKED_AT = 8192


def likeliest_model(visitor: Visitor, names: list[str], last: str = "") -> str:
    """The column that the records fit best, and among equals the last used. Never a server."""
    local: dict[str, bool] = {}
    for name in names:
        with suppress(ExplorerError):  # Its column says why it does not load.
            facts = visitor.loading(visitor.spec(name)).result().facts
            local |= {} if facts.server else {name: facts.has_chat_format}
    if not local:
        raise ExplorerError(
            "No column is a tokenizer that runs here. Add one, or choose a server as the Model to "
            "send it the records."
        )
    own = [name for name in local if name in visitor.own or name in visitor.launched]
    # That shards fit a ready-made tokenizer, and not the visitor's own, is a fault to show.
    if own and shards_in(visitor.corpora["files"].path):
        local = {name: local[name] for name in own}
    added = [name for name in reversed(names) if name not in DEFAULTS]
    order = [last, *visitor.templates, *added, *filter(local.get, local), *local]
    counts: dict[str, int] = {}
    for name in filter(local.__contains__, dict.fromkeys(order)):
        counts[name] = ROWS_LOOKED_AT + 1
        with suppress(ExplorerError):  # As for chats under a tokenizer with no template.
            source, spec = visitor.corpora["files"].path, visitor.spec(name)
            counts[name] = worker.run(worker.Task.READ_DATA_SET, _misfits, source, spec)
        if not counts[name]:
            break
    return min(counts, key=counts.__getitem__)


def _misfits(source: Source, spec: Spec) -> int:
    """How many of the largest file's first records do not fit a tokenizer."""
    for mapped in shards_in(source)[:1]:
        shard = mapped.required(shards.PLAUSIBLE_IDS, None)
        start = shard._replace(ids=shard.ids[:IDS_LOOKED_AT], ends=None)
        report = data_set.audit_shards([start], spec, data_set.Options()).report
        return sum(finding.code in MISFITS for finding in report)
    found = [file for file in files_in(source) if records.may_hold_records(file.name)]
    for file in sorted(found, key=lambda file: -file.size)[:1]:
        for batch in sources.batches(sources.of_file(file, Reader()), Skipped(0), {}):
            results = data_set.in_worker(spec, batch.pickled[:ROWS_LOOKED_AT], None, None)
            audited = (one for one in results if not isinstance(one, str))
            return sum(not MISFITS.isdisjoint(one.problems) for one in audited)
    return 0
