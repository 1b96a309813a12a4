import pytest


@pytest.fixture
def client(aws):
    return aws.client("lambda")


@pytest.fixture
def move(net, client):
    def move(name, groups, **params):
        config = {"SubnetIds": net.subnet_ids, "SecurityGroupIds": groups}
        return client.update_function_configuration(FunctionName=name, VpcConfig=config, **params)

    return move


def test_shared_enis_drain_after_their_last_user_leaves(aws, net, move):
    group = net.group("g")
    enis = net.enis_of(net.function("a", [group]))
    assert net.enis_of(net.function("b", [group])) == enis
    move("a", [net.default_group])
    aws.clock.advance(86400)
    assert len(net.enis_of(group)) == 2
    move("b", [net.default_group])
    aws.clock.advance(aws.delays.lambda_update + aws.delays.lambda_drain - 1)
    assert len(net.enis_of(group)) == 2
    aws.clock.advance(1)
    assert net.enis_of(group) == []


def test_moving_back_calls_the_drain_off(aws, net, move):
    group = net.group("g")
    enis = net.enis_of(net.function("f", [group]))
    before = aws.state()
    move("f", [net.default_group])
    aws.clock.advance(60)
    move("f", [group])
    assert aws.state() == before
    aws.clock.advance(86400)
    assert set(net.enis_of("f")) == set(enis)


def test_a_published_version_keeps_its_enis(aws, net, client, move, refused):
    group = net.group("g")
    net.publish(net.function("f", [group]), alias="live")
    move("f", [net.default_group])
    aws.clock.advance(86400)
    assert net.enis_of(group)
    listed = client.list_functions(FunctionVersion="ALL")["Functions"]
    assert [each["FunctionArn"].rpartition(":")[2] for each in listed] == ["$LATEST", "1"]
    assert "LastUpdateStatus" not in listed[0]
    with refused("InvalidParameterValueException"):
        move("f:1", [net.default_group])
    with refused("ResourceConflictException"):
        client.delete_function(FunctionName="f", Qualifier="1")
    client.delete_alias(FunctionName="f", Name="live")
    client.delete_function(FunctionName="f", Qualifier="1")
    aws.clock.advance(aws.delays.lambda_drain)
    assert net.enis_of(group) == []


def test_updates_are_checked_and_do_not_overlap(aws, net, client, move, refused):
    groups = [net.default_group]
    net.function("f", groups)
    revision = client.get_function(FunctionName="f")["Configuration"]["RevisionId"]
    for bad in ([], ["sg-12345678"]):
        with refused("InvalidParameterValueException"):
            move("f", bad)
    assert move("f", groups, RevisionId=revision)["LastUpdateStatus"] == "InProgress"
    with refused("ResourceConflictException"):
        move("f", groups)
    aws.clock.advance(aws.delays.lambda_update)
    with refused("PreconditionFailedException"):
        move("f", groups, RevisionId=revision)
    with refused("ResourceNotFoundException"):
        move("missing", groups)


@pytest.mark.parametrize("status", ["Successful", "Failed"])
def test_the_old_groups_serve_until_an_update_succeeds(aws, net, client, move, status):
    old, new = net.group("old"), net.group("new")
    net.function("f", [old])
    if status == "Failed":
        net.fail_update("f")
    move("f", [new])
    assert aws.hosts()["f"].groups == {old}
    aws.clock.advance(aws.delays.lambda_update)
    assert client.get_function_configuration(FunctionName="f")["LastUpdateStatus"] == status
    assert aws.hosts()["f"].groups == net.groups_of("f") == {old if status == "Failed" else new}


def test_what_a_vpc_config_omits_is_reset(aws, net, client, move):
    net.function("f", net.default_group, environment={"KEY": "secret"}, ipv6=True)
    updated = move("f", [net.default_group])
    assert updated["VpcConfig"]["Ipv6AllowedForDualStack"] is False
    assert updated["Environment"] == {"Variables": {"KEY": "secret"}}
    aws.clock.advance(aws.delays.lambda_update)
    empty = {"SubnetIds": [], "SecurityGroupIds": []}
    left = client.update_function_configuration(FunctionName="f", VpcConfig=empty)
    assert left["VpcConfig"]["VpcId"] == ""


def test_enis_stay_for_ever_when_the_role_is_gone(aws, net, ec2):
    net.delete_function(net.function("f", net.default_group), role_gone=True)
    aws.clock.advance(86400)
    enis = ec2.describe_network_interfaces()["NetworkInterfaces"]
    assert [(eni["InterfaceType"], eni["Status"]) for eni in enis] == [("lambda", "available")] * 2


def test_an_event_source_mapping_has_enis_of_its_own(net, client):
    group = net.group("kafka")
    net.event_source(net.function("f", []), [group])
    [mapping] = client.list_event_source_mappings()["EventSourceMappings"]
    access = {"Type": "VPC_SECURITY_GROUP", "URI": f"security_group:{group}"}
    assert access in mapping["SourceAccessConfigurations"]
    assert len(net.enis_of(group)) == 2


def test_tags_need_the_unqualified_arn(net, client, refused):
    net.function("f", [], tags={"team": "blue"})
    arn = client.get_function_configuration(FunctionName="f")["FunctionArn"]
    assert client.list_tags(Resource=arn)["Tags"] == {"team": "blue"}
    with refused("InvalidParameterValueException"):
        client.list_tags(Resource=f"{arn}:$LATEST")
