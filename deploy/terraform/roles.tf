locals {
  # Written by ../generate_iam.py.
  iam = jsondecode(file("${path.module}/iam.json"))

  own_account = {
    "read-only"       = ["read"]
    "default-holders" = ["read", "write"]
    "all-holders"     = ["read", "write", "more"]
  }[var.own_account_access]

  member_role = try(local.decoded_policy.targets.role_name, "sg-unblocker")
  resources = {
    EnterAccounts = ["arn:${local.partition}:iam::*:role/${local.member_role}"]
    Store         = [aws_dynamodb_table.store.arn]
    Queue         = [aws_sqs_queue.events.arn]
    Notify        = [aws_sns_topic.notices.arn]
  }

  trust_ecs = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "ecs-tasks.amazonaws.com" }
      Action    = "sts:AssumeRole"
      Condition = { StringEquals = { "aws:SourceAccount" = local.account } }
    }]
  })
}

resource "aws_iam_role" "daemon" {
  name                 = "${var.name}-daemon"
  assume_role_policy   = local.trust_ecs
  permissions_boundary = var.permissions_boundary_arn
}

resource "aws_iam_role_policy" "ops" {
  name = "ops"
  role = aws_iam_role.daemon.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [for s in local.iam.ops : merge(s, { Resource = lookup(local.resources, s.Sid, s.Resource) })],
      [{
        Sid      = "MessageKey"
        Effect   = "Allow"
        Action   = ["kms:Decrypt", "kms:GenerateDataKey"]
        Resource = [aws_kms_key.messages.arn]
      }],
    )
  })
}

resource "aws_iam_role_policy" "own_account" {
  for_each = toset(local.own_account)

  name   = each.key
  role   = aws_iam_role.daemon.name
  policy = jsonencode({ Version = "2012-10-17", Statement = local.iam[each.key] })
}

# ECS's own role: it pulls the image, ships the logs and fetches the secret.
resource "aws_iam_role" "execution" {
  name                 = "${var.name}-execution"
  assume_role_policy   = local.trust_ecs
  permissions_boundary = var.permissions_boundary_arn
}

resource "aws_iam_role_policy" "execution" {
  name = "start"
  role = aws_iam_role.execution.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [
        {
          Effect   = "Allow"
          Action   = ["ecr:BatchGetImage", "ecr:BatchCheckLayerAvailability", "ecr:GetAuthorizationToken", "ecr:GetDownloadUrlForLayer"]
          Resource = "*"
        },
        {
          Effect   = "Allow"
          Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
          Resource = "${aws_cloudwatch_log_group.this.arn}:*"
        },
      ],
      [for arn in local.secrets : { Effect = "Allow", Action = ["secretsmanager:GetSecretValue"], Resource = arn }],
    )
  })
}
