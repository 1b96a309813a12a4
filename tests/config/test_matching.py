import pytest

from sg_unblocker.config.schema import Config
from sg_unblocker.model.network import Group

ID, VPC, OTHER_VPC = "sg-0123456789abcdef0", "vpc-0123456789abcdef0", "vpc-0fedcba9"


def group(name="web", vpc_id=VPC, **tags):
    return Group(ID, name, vpc_id, "012345678901", tags=tags)


@pytest.fixture
def protect(load):
    return lambda rules: load(f"policy: {{protect: {{{rules}}}}}").policy.protect


@pytest.fixture
def include(load):
    return lambda rules: load(f"policy: {{include: {{{rules}}}}}").policy.include


def test_by_default_everything_is_included_and_nothing_protected():
    policy = Config().policy

    assert policy.include.excludes(group()) is None
    assert policy.protect.covers_group(group(env="prod")) is None


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        (ID, "web"),
        (f"' {ID} '", "web"),
        (f"'arn:aws-us-gov:ec2:us-gov-west-1:012345678901:security-group/{ID}'", "web"),
        ("WEB", "web"),
        ("shared-*", "Shared-DB"),
        ("'[prod] db*'", "[prod] db 2"),
        ("'db-[12]'", "db-2"),
        ("'db-?'", "db-2"),
        ("prod-.*", "prod-db"),
        ("010", "010"),
    ],
)
def test_a_group_is_protected_however_the_rule_names_it(protect, rule, name):
    rules = protect(f"groups: {rule}")

    assert rules.covers_group(group(name)).startswith("policy.protect.groups has ")
    assert rules.covers_group(Group("sg-0fedcba9", f"not-{name}", VPC, "")) is None


def test_the_name_that_the_console_shows_counts_as_a_name(protect):
    assert protect("groups: web").covers_group(group("terraform-2024", Name="web"))


@pytest.mark.parametrize(
    ("written", "on_aws"),
    [
        ("true", "True"),
        ("True", "true"),
        ("no", "no"),
        ("010", "010"),
        ("1.10", "1.10"),
        ("2024-01-02", "2024-01-02"),
        ("1:30", "1:30"),
        ("'null'", "null"),
        ("prod", "Prod "),
        ("Zu\u0308rich", "Z\u00fcrich"),
        ("'*'", ""),
        ("[dev, 'prod*']", "production"),
    ],
)
def test_a_tag_protects_with_the_value_that_was_typed(protect, written, on_aws):
    rules = protect(f"tags: {{env: {written}}}")

    assert rules.covers(VPC, {"Env": on_aws}) == f"policy.protect.tags has Env={on_aws}"
    assert rules.covers(VPC, {"environment": on_aws}) is None


def test_another_value_of_the_tag_does_not_protect(protect):
    assert protect("tags: {env: prod}").covers(VPC, {"env": "preprod"}) is None


@pytest.mark.parametrize("tags", ["{}", "{env: prod}", "{'sg-unblocker:protect': always}"])
def test_the_built_in_tag_protects_whatever_else_is_set(protect, tags):
    assert protect(f"tags: {tags}").covers_group(group(**{"sg-unblocker:protect": "false"}))


def test_a_protected_vpc_covers_its_groups_and_holders(protect):
    rules = protect(f"vpcs: {VPC}")

    assert rules.covers_group(group()) == rules.covers(VPC, {}) == f"policy.protect.vpcs has {VPC}"
    assert rules.covers(OTHER_VPC, {}) is None


def test_include_needs_the_vpc_and_every_tag_exactly(include):
    rules = include(f"vpcs: {VPC}, tags: {{env: [dev, 'pr-*'], temp: true}}")

    assert rules.excludes(group(env="pr-7", temp="true")) is None
    assert "vpcs does not list" in rules.excludes(group(vpc_id=OTHER_VPC, env="dev", temp="true"))
    assert rules.excludes(group(temp="true")) == "policy.include.tags requires env=dev or pr-*"
    assert rules.excludes(group(Env="dev", temp="true"))
    assert rules.excludes(group(env="dev", temp="True"))


@pytest.mark.parametrize("value", ["de?", "de[vx]", "d.*"])
def test_include_has_no_wildcard_but_the_star(include, value):
    rules = include(f"tags: {{env: '{value}'}}")

    assert rules.excludes(group(env="dev"))
    assert rules.excludes(group(env=value)) is None


def test_principals_must_match_whole_once_any_are_set(load):
    stalled = load("triggers: {stalled: {principals: 'arn:aws:iam::*:role/ci'}}").triggers.stalled

    assert stalled.allows("arn:aws:iam::012345678901:role/ci")
    assert not stalled.allows("arn:aws:iam::012345678901:role/ci-intern")
    assert not stalled.allows("")
    assert Config().triggers.stalled.allows("anyone")
