# The policy file of sg-unblocker. Every key is optional, and these are the defaults.
# Use it with --config FILE or SG_UNBLOCKER_CONFIG. docs/policy.md has the details.

daemon:
  # The daemon only reports until this is false. Then `state` must name a store.
  dry_run: true
  interval: 60s  # between sweeps
  # Serves /healthz, /readyz and /metrics; null turns it off.
  # Without this key, SG_UNBLOCKER_LISTEN is used; the image sets it to bind 0.0.0.0.
  listen: 127.0.0.1:8080
  # The kinds of holder that the daemon may edit, or all. Its IAM policy follows from this.
  holders: [network-interface, vpc-endpoint, lambda]

targets:
  accounts: []  # account or OU ids, or organization; empty means the caller's own account
  exclude: []  # account or OU ids
  enforce: all  # or account and OU ids; the rest stay in dry run
  role_name: sg-unblocker  # assumed in other accounts
  external_id: null
  regions: []  # or all; empty means the caller's own region

triggers:
  # Someone tags a group sg-unblocker:delete=true.
  tag:
    enabled: true
    key: "sg-unblocker:delete"
    grace: 15m  # from the announcement to the first write; removing the tag cancels
    soak: 10m  # from cutting live traffic to the delete, while an undo still keeps the id
    traffic: cut  # or keep, which swaps in a mirror of the group

  # A tool keeps failing to delete a group that is in use.
  stalled:
    enabled: true
    # An SQS queue fed by EventBridge. Without it or SG_UNBLOCKER_QUEUE_URL, CloudTrail is polled.
    queue_url: null
    callers: [terraform, pulumi, cloudformation]  # OpenTofu counts as terraform
    principals: []  # such as "arn:aws:iam::*:role/terraform-*"; if set, the caller must match
    min_attempts: 2
    stalled_for: 30s  # since the first attempt
    max_age: 20m  # since the newest attempt
    live: report  # with a live holder: report, keep or cut; the last two need principals

policy:
  # Only groups that match all of this may be deleted. Empty means everything.
  include:
    vpcs: []
    tags: {}  # such as {env: [dev, "preview-*"]}

  # What matches any of this is never touched.
  protect:
    groups: []  # ids, ARNs or names, such as "shared-*"
    vpcs: []
    tags:  # on the group or on a holder
      "sg-unblocker:protect": "*"  # stays in force even if you remove this line

  latent_references: block  # or warn, when a launch template or the like names the group
  skip_sources: []  # sources of latent references that are never read; plans say so
  leftover_enis: delete  # or keep: detached ENIs whose owner is gone
  limits:
    holders_per_group: 50  # the daemon refuses a group with more
    groups_per_hour: 100  # jobs that the daemon starts, per account and region
    rules_per_group: 60  # your account's quota, checked before rules are added
  timeout: 90m  # a job that makes no progress for this long is rolled back

# Name at most one. With neither, a SQLite file in the user's state folder is used.
state:
  sqlite: null  # a path, relative to this file
  dynamodb_table: null  # for replicas; or SG_UNBLOCKER_DYNAMODB_TABLE
  keep_jobs: null  # such as 400d; by default, what `restore` could need stays for good

notify:
  sns_topic: null  # an ARN; or SG_UNBLOCKER_SNS_TOPIC
  webhook_url: null  # Slack-compatible; SG_UNBLOCKER_WEBHOOK_URL keeps it out of this file
