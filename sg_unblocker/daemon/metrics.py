"""What /metrics shows."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.network import Target

TARGET = ("account", "region")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._jobs = Counter(
            "sg_unblocker_jobs", "Jobs that ended.", ("outcome", "trigger"), registry=registry
        )
        self._unblock = Histogram(
            "sg_unblocker_unblock_seconds",
            "From the start of a job's work to the delete.",
            buckets=(1, 5, 15, 60, 300, 900, 1800, 2700, 5400),
            registry=registry,
        )
        self.placeholders = Gauge(
            "sg_unblocker_placeholders_in_use",
            "Placeholders that an ENI still carries.",
            TARGET,
            registry=registry,
        )
        self.last_good_sweep = Gauge(
            "sg_unblocker_last_good_sweep_timestamp_seconds",
            "When this process last swept a target without an error.",
            TARGET,
            registry=registry,
        )
        self.failing_targets = Gauge(
            "sg_unblocker_failing_targets",
            "Targets whose last visit failed, or whose sweep is late.",
            registry=registry,
        )
        self.paused = Gauge("sg_unblocker_paused", "1 while `pause` holds.", registry=registry)
        self.failures = Counter(
            "sg_unblocker_failures", "Errors, by where they arose.", ("part",), registry=registry
        )
        self.throttles = Counter(
            "sg_unblocker_throttles", "Calls that AWS throttled.", registry=registry
        )

    def drop(self, target: Target) -> None:
        """For what is no longer a target, whose figures would only go stale."""
        for gauge in self.placeholders, self.last_good_sweep:
            gauge.remove(target.account, target.region)

    def count(self, job: Job) -> None:
        if job.state.open:
            return
        self._jobs.labels(job.state.value, job.request.trigger.value).inc()
        if job.state is JobState.DELETED and job.started is not None:
            self._unblock.observe(job.updated - job.started)
