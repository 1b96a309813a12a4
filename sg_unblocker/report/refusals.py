"""Each refusal in words: what is in the way, why, and what to do next."""

from typing import NamedTuple

from sg_unblocker.model.refusal import Refusal, Why
from sg_unblocker.model.tags import MARK

CHANGE_POLICY = "change the policy file, if it really should go"
PLAN_AGAIN = "look at the new plan, and agree to that"
BY_HAND = "run `sg-unblocker delete {group}` by hand"
RETRY = "fix that and try again"

# The reason and the next step. Braces are filled in from the refusal's data.
WORDS = {
    Why.DEFAULT_GROUP: ("it is the default group of its VPC", "leave it; it goes with the VPC"),
    Why.FOREIGN_GROUP: ("account {account} owns it", "delete it from that account"),
    Why.SERVICE_GROUP: (
        "{service} manages it and still uses it",
        "remove the {service} resource first",
    ),
    Why.CONTROLLER_TAG: (
        "a Kubernetes controller finds it by the tag {tag}, which a mirror would lack",
        "give the controller another group and use --replace-with, or remove what uses the group",
    ),
    Why.NO_ROOM_FOR_MARK: ("it has no room for the tag that marks a job", "remove one tag"),
    Why.OTHER_STORE: (
        "a job in another store ({store}) is working on it",
        "finish or restore that job; if its store is lost, run `sg-unblocker delete {group} "
        "--take-over`, or lift the mark with "
        f"`aws ec2 delete-tags --resources {{group}} --tags Key={MARK}{{store}}`",
    ),
    Why.BEING_RESTORED: (
        "it is being restored, and that is not finished",
        "run `restore` again to finish it",
    ),
    Why.PLACEHOLDER_NEEDED: ("it needs this placeholder", "let it finish"),
    Why.OUT_OF_SCOPE: ("it is out of scope: {rule}", CHANGE_POLICY),
    Why.PROTECTED: ("it is protected: {rule}", CHANGE_POLICY),
    Why.PROTECTED_RULE: ("that group is protected: {rule}", "revoke the rule yourself"),
    Why.PROTECTED_TRAFFIC: (
        "it would lose traffic, and it is protected: {rule}",
        "use --keep-traffic, or first take the group off its holders yourself",
    ),
    Why.KEEPS_LEFTOVERS: ("policy.leftover_enis is keep", "delete the ENI yourself"),
    Why.KIND_NOT_ALLOWED: ("daemon.holders does not list {kind}", f"add it there, or {BY_HAND}"),
    Why.TOO_MANY_HOLDERS: (
        "policy.limits.holders_per_group is {limit}",
        f"{BY_HAND}, or raise the limit",
    ),
    Why.HOURLY_LIMIT: ("policy.limits.groups_per_hour is {limit}", "wait, or raise the limit"),
    Why.CALLER_NOT_LISTED: (
        "its failed deletes are no consent, since it is not in {key}",
        "if the group should go, tag it or run `sg-unblocker delete {group}`",
    ),
    Why.LIVE_HOLDER: (
        "it is live, and a failed delete is no consent to change it",
        "run `sg-unblocker delete --keep-traffic {group}`; for a rename, give the group "
        "`name_prefix` and `create_before_destroy = true`",
    ),
    Why.LIVE_UNDER_WRAP: (
        "it is live",
        "run `sg-unblocker delete --keep-traffic {group}` now, "
        "or next time give `wrap` --live keep, replace or cut",
    ),
    Why.BREAKS_APPLY: (
        "it is in use and names this group, so the stalled apply would fail halfway",
        "run `sg-unblocker delete --keep-traffic {group}`, then apply again",
    ),
    Why.HOLDER_NOT_APPROVED: ("it began to use the group after the plan was agreed", PLAN_AGAIN),
    Why.LOSS_NOT_APPROVED: (
        "its traffic would be lost, and the plan that was agreed did not say so",
        PLAN_AGAIN,
    ),
    Why.GAIN_NOT_APPROVED: ("it would open access that nobody confirmed", PLAN_AGAIN),
    Why.DELETE_NOT_APPROVED: (
        "it would be deleted, and the plan that was agreed did not say so",
        PLAN_AGAIN,
    ),
    Why.CANNOT_EDIT: ("{reason}", "{way_out}"),
    Why.DELETION_PROTECTION: (
        "it has {kind} protection, and this would cut its traffic",
        "use --keep-traffic, or turn the protection off",
    ),
    Why.PLACEHOLDER_IN_USE: ("it still needs the placeholder", "give it a group, or delete it"),
    Why.FOREIGN_RULE: ("account {account} owns it", "ask that account to revoke it"),
    Why.RULE_QUOTA: (
        "it would need {needed} {direction} rules during the swap, and the quota is {quota}",
        "remove rules, or raise {setting}",
    ),
    Why.LATENT: (
        "it names the group; after the delete, {breaks}",
        "{way_out}, or pass --ignore-latent",
    ),
    Why.PEERED_RULE: (
        "its rules name the group, and cannot be pointed at another from here",
        "{way_out}",
    ),
    Why.SCAN_FAILED: ("it could not be read: {error}", RETRY),
    Why.WAIVABLE_SCAN_FAILED: (
        "it could not be read: {error}",
        f"{RETRY}, or pass --allow-unchecked",
    ),
    Why.SOURCE_FAILED: (
        "it could not be read: {error}",
        f"{RETRY}, pass --allow-unchecked, or add {{source}} to policy.skip_sources",
    ),
    Why.IN_USE: ("it uses the group", "delete it first"),
    Why.NOT_DEAD: ("{reason}", "remove what uses it first"),
    Why.ONLY_DETACHED: (
        "it is detached, but nothing shows that its owner is gone",
        "give `clear` or `wrap` --detached-enis",
    ),
    Why.HAS_SUBNETS: ("it still has subnets", "delete them, or run `sg-unblocker clear`"),
    Why.EXCLUDED: ("--exclude names it", "delete it yourself"),
    Why.OTHER_JOB: ("job {job} is working on it", "let that finish, or undo it with `restore`"),
    Why.NO_SUCH_REPLACEMENT: ("there is no such group", "name another"),
    Why.REPLACEMENT_GOES_TOO: ("it is to be deleted too", "name another"),
    Why.REPLACEMENT_UNFINISHED: ("the open job on {group} has created it", "let that job finish"),
    Why.REPLACEMENT_ELSEWHERE: ("it cannot be used in {vpc}", "name another"),
    Why.UNFIT_TARGET: ("it is {what}", "name another"),
    Why.TARGET_LACKS_TAG: (
        "it lacks the tag {tag}, by which a Kubernetes controller finds the holders' group",
        "give it that tag, or name another",
    ),
    Why.NO_LONGER_A_COPY: (
        "the copy that an earlier run made lacks it, so this rename would lose traffic",
        "pass --copy-rules, or revoke the rule first",
    ),
    Why.BAD_TEXT: (
        "AWS takes 1 to 255 of a-z, A-Z, 0-9, space and ._-:/()#,@[]+=&;{{}}!$*",
        "choose another",
    ),
    Why.RESERVED_NAME: ("it may not start with sg- or unblocker-", "choose another"),
    Why.NAME_TAKEN: ("it has got that name since the plan was agreed", PLAN_AGAIN),
    Why.STILL_NAMES_IT: ("it names the group, and `move` cannot edit it", "{way_out}"),
    Why.UPDATE_FAILED: ("its update failed: {error}", "fix that first"),
    Why.TIMED_OUT: ("it was still waiting {waiting} after {after}", "try again once that is over"),
    Why.AS_RECORDED: ("{reason}", "{next_step}"),
}


class Worded(NamedTuple):
    holder: str
    reason: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.holder}: {self.reason}. Next: {self.next_step}."


def worded(refusal: Refusal) -> Worded:
    return Worded(refusal.subject, *(it.format_map(refusal.data) for it in WORDS[refusal.why]))
