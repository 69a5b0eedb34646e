"""Judging a version on its live traffic."""

from app.monitoring.schemas import Monitoring
from app.monitoring.traffic import Traffic
from app.registry.served import Served
from app.registry.summary import read_record
from app.workflows.live_traffic import LiveTraffic
from app.workflows.monitor import judge


def monitor_live(live: LiveTraffic, *, curves: bool = False) -> Monitoring:
    identity = live.version.identity
    served = Served.lean(identity.model, identity.version, live.version.artifact)
    summary, _ = read_record(live.version.summary)
    traffic = Traffic({day: served.binning.unpack(packed) for day, packed in live.packed_counts.items()})
    return judge(served, summary, traffic, live.options.period, curves=curves)
