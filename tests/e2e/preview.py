"""A preview environment that OpenTofu makes, and what others then leave in it."""

import zipfile

from tests.e2e.opentofu import Tofu

NETWORK = """
resource "aws_vpc" "preview" {
  cidr_block = "10.9.0.0/16"
}

resource "aws_subnet" "private" {
  count      = 2
  vpc_id     = aws_vpc.preview.id
  cidr_block = "10.9.${count.index}.0/24"
}

resource "aws_security_group" "app" {
  name   = "app"
  vpc_id = aws_vpc.preview.id
}

output "vpc" { value = aws_vpc.preview.id }
"""

WORKLOAD = """
resource "aws_internet_gateway" "preview" {
  vpc_id = aws_vpc.preview.id
}

resource "aws_default_security_group" "default" {
  vpc_id = aws_vpc.preview.id
  ingress {
    protocol        = "tcp"
    from_port       = 443
    to_port         = 443
    security_groups = [aws_security_group.app.id]
  }
}

resource "aws_vpc_endpoint" "ssm" {
  vpc_id             = aws_vpc.preview.id
  service_name       = "com.amazonaws.us-east-1.ssm"
  vpc_endpoint_type  = "Interface"
  subnet_ids         = aws_subnet.private[*].id
  security_group_ids = [aws_security_group.app.id]
}

resource "aws_iam_role" "worker" {
  name = "worker"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "lambda.amazonaws.com" }
    }]
  })
}

resource "aws_lambda_function" "worker" {
  function_name = "worker"
  role          = aws_iam_role.worker.arn
  runtime       = "python3.13"
  handler       = "main.handle"
  filename      = "worker.zip"
  vpc_config {
    subnet_ids         = aws_subnet.private[*].id
    security_group_ids = [aws_security_group.app.id]
  }
}
"""


def preview(aws, folder, source=NETWORK + WORKLOAD):
    """Returns the working directory and the VPC, once it is applied."""
    tofu = Tofu(aws, folder)
    (folder / "main.tf").write_text(source)
    with zipfile.ZipFile(folder / "worker.zip", "w") as code:
        code.writestr("main.py", "def handle(event, context): pass")
    tofu.init()
    assert tofu.apply() == {}
    return tofu, aws.network_of(tofu.outputs()["vpc"])


def litter(net):
    """What stalls a group, a subnet and the VPC: a rule, a leaked ENI and a controller's group."""
    traffic = net.group("k8s-traffic-preview", {"elbv2.k8s.aws/cluster": "preview"})
    net.allow(traffic, net.groups()["app"])
    net.eni(net.default_group, "cni")
