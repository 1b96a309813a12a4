locals {
  secrets = compact([var.webhook_secret_arn])

  # The root is read-only, so the policy file arrives on stdin. printf adds nothing to the text and
  # never reads it as commands; exec leaves the daemon to receive SIGTERM.
  start = "exec sg-unblocker \"$@\" < <(printf %s \"$POLICY\")"

  task_environment = merge(local.environment, { POLICY = var.policy, SG_UNBLOCKER_CONFIG = "/dev/stdin" })
}

resource "aws_ecs_cluster" "this" {
  name = var.name
}

resource "aws_ecs_task_definition" "this" {
  family                   = var.name
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = 1024
  memory                   = 2048
  task_role_arn            = aws_iam_role.daemon.arn
  execution_role_arn       = aws_iam_role.execution.arn

  runtime_platform {
    operating_system_family = "LINUX"
    cpu_architecture        = var.cpu_architecture
  }

  container_definitions = jsonencode([{
    name                   = "sg-unblocker"
    image                  = var.image
    essential              = true
    entryPoint             = ["/bin/bash", "-c", local.start, "bash"]
    command                = ["run"]
    user                   = "10001:10001"
    readonlyRootFilesystem = true
    linuxParameters        = { capabilities = { drop = ["ALL"] }, initProcessEnabled = true }
    stopTimeout            = 120
    portMappings           = [{ containerPort = 8080 }]
    environment            = [for name, value in local.task_environment : { name = name, value = value }]
    secrets                = [for arn in local.secrets : { name = "SG_UNBLOCKER_WEBHOOK_URL", valueFrom = arn }]
    # ECS ignores the image's own health check.
    healthCheck = {
      command     = ["CMD", "python3", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/healthz', timeout=5)"]
      timeout     = 10
      startPeriod = 60
    }
    logConfiguration = {
      logDriver = "awslogs"
      options = {
        "awslogs-group"         = aws_cloudwatch_log_group.this.name
        "awslogs-region"        = local.region
        "awslogs-stream-prefix" = "daemon"
      }
    }
  }])
}

resource "aws_ecs_service" "this" {
  name            = var.name
  cluster         = aws_ecs_cluster.this.arn
  task_definition = aws_ecs_task_definition.this.arn
  desired_count   = var.replicas
  launch_type     = "FARGATE"

  # A policy that the daemon rejects must fail the apply, not leave the old one running unnoticed.
  wait_for_steady_state = true
  deployment_circuit_breaker {
    enable   = true
    rollback = false
  }

  network_configuration {
    subnets         = var.subnet_ids
    security_groups = [aws_security_group.tasks.id]
  }

  depends_on = [aws_iam_role_policy.ops, aws_iam_role_policy.own_account, aws_iam_role_policy.execution]
}

resource "aws_security_group" "tasks" {
  name_prefix = "unblock-daemon-" # AWS allows no name that starts with "sg-".
  description = "${var.name}: HTTPS out, nothing in"
  vpc_id      = var.vpc_id
  tags        = { Name = var.name, "sg-unblocker:protect" = "true" }
}

resource "aws_vpc_security_group_egress_rule" "https" {
  security_group_id = aws_security_group.tasks.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}
