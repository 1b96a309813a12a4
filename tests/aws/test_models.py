"""The quicker loader gives botocore's own models."""

import json

import pytest
from botocore.loaders import Loader

from sg_unblocker.aws.models import INSTANCE_FIELDS, model_loader


@pytest.mark.parametrize("kind", ["service-2", "paginators-1", "endpoint-rule-set-1"])
def test_a_model_is_the_same_as_botocores(kind):
    ours, theirs = (each.load_service_model("rds", kind) for each in (model_loader(None), Loader()))

    assert json.dumps(ours) == json.dumps(theirs)


def test_an_instance_has_only_the_fields_that_we_read():
    shapes = model_loader(None).load_service_model("ec2", "service-2")["shapes"]

    assert tuple(shapes["Instance"]["members"]) == INSTANCE_FIELDS


def test_a_users_own_models_come_first(tmp_path):
    (tmp_path / "endpoints.json").write_text('{"own": true}')

    assert model_loader(str(tmp_path)).load_data("endpoints") == {"own": True}
