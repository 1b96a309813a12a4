"""Sends notices to SNS and to a Slack-compatible webhook, on threads of their own."""

import html
import json
import queue
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import structlog
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from sg_unblocker.aws.errors import AwsError, translated
from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import Notify
from sg_unblocker.daemon.notices import Notice
from sg_unblocker.report.safe import printable

log = structlog.get_logger()

NOTIFY_ACTIONS = ("sns:Publish",)

BACKLOG = 10_000
MAX_DETAILS = 30
SEND_TIMEOUT = 10.0


def text_of(notice: Notice) -> str:
    details = list(notice.details[:MAX_DETAILS])
    if len(notice.details) > MAX_DETAILS:
        details.append(f"... and {len(notice.details) - MAX_DETAILS} more")
    where = f"[{notice.target}] " if notice.target else ""
    lines = (where + notice.headline, *details, notice.command)
    return "\n".join(printable(line) for line in lines if line)


class Notifier:
    """A channel that fails or hangs holds up nothing else."""

    def __init__(self, config: Notify, aws: Aws, on_failure: Callable[[], None]) -> None:
        self._channels = []
        if topic := config.sns_topic:
            self._channels.append(_Channel("sns", partial(_publish, aws, topic), on_failure))
        if url := config.webhook_url:
            post = partial(_post, url.get_secret_value())
            self._channels.append(_Channel("webhook", post, on_failure))

    def send(self, notice: Notice) -> "Future[bool]":
        """Tries each channel once. The result is whether any took it, or there is none."""
        delivery = _Delivery(len(self._channels))
        for channel in self._channels:
            channel.offer(notice, delivery)
        return delivery.result

    def flush(self) -> None:
        deadline = time.monotonic() + SEND_TIMEOUT
        for channel in self._channels:
            channel.finish(max(0.0, deadline - time.monotonic()))


class _Delivery:
    def __init__(self, channels: int) -> None:
        self.result: Future[bool] = Future()
        self._left = channels
        self._lock = threading.Lock()
        if not channels:
            self.result.set_result(True)

    def tried(self, *, taken: bool) -> None:
        with self._lock:
            self._left -= 1
            if not self.result.done() and (taken or not self._left):
                self.result.set_result(taken)


class _Channel:
    def __init__(
        self, name: str, deliver: Callable[[Notice], None], on_failure: Callable[[], None]
    ) -> None:
        self._name = name
        self._deliver = deliver
        self._on_failure = on_failure
        self._queue: queue.SimpleQueue[tuple[Notice, _Delivery] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=f"notify {name}", daemon=True)
        self._thread.start()

    def offer(self, notice: Notice, delivery: _Delivery) -> None:
        if self._queue.qsize() < BACKLOG:
            self._queue.put((notice, delivery))
        else:
            self._failed(notice, delivery, "too many are waiting")

    def finish(self, timeout: float) -> None:
        self._queue.put(None)
        self._thread.join(timeout)
        if self._thread.is_alive():
            log.warning("notifications-unsent", channel=self._name, count=self._queue.qsize())

    def _work(self) -> None:
        while item := self._queue.get():
            notice, delivery = item
            try:
                self._deliver(notice)
                delivery.tried(taken=True)
            except AwsError as error:
                self._failed(notice, delivery, str(error))
            except Exception as error:
                # Not its text, which may hold the URL.
                self._failed(
                    notice, delivery, f"{type(error).__name__} {getattr(error, 'code', '')}".strip()
                )

    def _failed(self, notice: Notice, delivery: _Delivery, cause: str) -> None:
        self._on_failure()
        log.warning("notification-failed", channel=self._name, notice=notice.event, error=cause)
        delivery.tried(taken=False)


def _publish(aws: Aws, topic: str, notice: Notice) -> None:
    with translated("sns", "Publish"):
        aws.home_client("sns", topic.split(":")[3]).publish(
            TopicArn=topic,
            Subject=f"sg-unblocker: {notice.event} {notice.subject}".rstrip(),
            Message=text_of(notice),
            MessageAttributes={"event": {"DataType": "String", "StringValue": notice.event}},
        )


def _post(url: str, notice: Notice) -> None:
    # Slack reads <...> as a mention or a link even with its markup turned off.
    body = {
        "text": html.escape(text_of(notice), quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
    }
    request = urllib.request.Request(
        url, json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    # Slack takes about one message a second. A 429 says that this one was not delivered.
    Retrying(
        retry=retry_if_exception(lambda error: getattr(error, "code", None) == 429),
        wait=wait_exponential(max=30),
        stop=stop_after_attempt(6),
        reraise=True,
    )(lambda: urllib.request.urlopen(request, timeout=SEND_TIMEOUT).close())
