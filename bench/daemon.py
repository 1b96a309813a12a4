"""The daemon: an idle estate, many long waits, and the time from an event to work."""

import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from bench.custodian import REGIONS
from bench.harness import bench, check, until

ACCOUNTS = [f"{100_000_000_000 + number}" for number in range(125)]

# What one would write by hand: one session, and a client for each account, region and service.
PLAIN_LOOP = """
import boto3, sys
accounts, regions = sys.argv[1].split(), sys.argv[2].split()
session = boto3.Session()
sts = session.client("sts")
for account in accounts:
    keys = sts.assume_role(RoleArn=f"arn:aws:iam::{account}:role/r", RoleSessionName="loop")
    keys = [keys["Credentials"][key] for key in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
    keys = dict(zip(("aws_access_key_id", "aws_secret_access_key", "aws_session_token"), keys))
    for region in regions:
        session.client("ec2", region, **keys).describe_security_groups(
            Filters=[{"Name": "tag-key", "Values": ["sg-unblocker:delete"]}])
        session.client("cloudtrail", region, **keys).lookup_events(LookupAttributes=[
            {"AttributeKey": "EventName", "AttributeValue": "DeleteSecurityGroup"}])
"""


def idle_sweep() -> None:
    with bench() as b:
        b.policy(targets={"accounts": ACCOUNTS, "regions": list(REGIONS)})
        ours = b.ours("run", "--once").show("run --once, 1,000 account-regions")
        print(dict(Counter(call.action for call in b.aws.calls)))
        loop = b.time([sys.executable, "-c", PLAIN_LOOP, " ".join(ACCOUNTS), " ".join(REGIONS)])
        loop.show("a sequential boto3 loop")
        print(f"{loop.seconds / ours.seconds:.1f}x")


def drains() -> None:
    for jobs in (50, 500):
        with bench() as b:
            net = b.aws.network()
            # Each function is deleted, so its job waits for the ENIs to go before any write.
            for number in range(jobs):
                net.function(
                    f"f{number}", [net.group(f"g{number}", {"sg-unblocker:delete": "true"})]
                )
                net.delete_function(f"f{number}")
            b.policy(triggers={"tag": {"grace": 0}}, policy={"limits": {"groups_per_hour": jobs}})
            with b.started("run") as process:
                # By then the jobs have started, and their looks are 15 s apart.
                time.sleep(30)
                check(not b.aws.writes, "a job wrote while an ENI was unexplained")
                b.aws.clear_calls()
                time.sleep(28)
                threads = len(list(Path(f"/proc/{process.pid}/task").iterdir()))
                calls = Counter(call.action for call in b.aws.calls)
            passes = calls["DescribeSecurityGroupVpcAssociations"]
            check(passes > 0 and not b.aws.writes, "the jobs were not waiting")
            print(f"{jobs} jobs: {threads} threads, {calls.total() / passes:.0f} reads a pass")


def event() -> None:
    with bench() as b:
        aws, net = b.aws, b.aws.network()
        url = aws.client("sqs").create_queue(QueueName="events")["QueueUrl"]
        aws.forward_events(url)
        b.policy(triggers={"stalled": {"queue_url": url, "min_attempts": 1, "stalled_for": 0}})
        terraform = aws.client("ec2", user_agent="Terraform/1.9.8")
        with b.started("run"):
            for number in range(3):
                time.sleep(4)
                group = net.group(f"g{number}")
                net.allow(net.default_group, group)
                aws.clear_calls()
                sent = time.time()
                with suppress(terraform.exceptions.ClientError):
                    terraform.delete_security_group(GroupId=group)
                until(lambda group=group: not net.exists(group))
                first = min(call.time for call in aws.calls if call.service == "ec2")
                began, ended = first - sent, time.time() - sent
                print(f"first EC2 call after {began:.2f} s, deleted after {ended:.2f} s")
