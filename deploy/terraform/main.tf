terraform {
  required_version = ">= 1.6"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}
data "aws_region" "this" {}

locals {
  account   = data.aws_caller_identity.this.account_id
  partition = data.aws_partition.this.partition
  region    = data.aws_region.this.region

  # The user's policy file, with what this module makes filled in.
  given = yamldecode(var.policy)
  policy = yamlencode(merge(local.given, {
    state  = { dynamodb_table = aws_dynamodb_table.store.name }
    notify = merge(try(local.given.notify, {}), { sns_topic = aws_sns_topic.notices.arn })
    triggers = merge(try(local.given.triggers, {}), {
      stalled = merge(try(local.given.triggers.stalled, {}), { queue_url = aws_sqs_queue.events.url })
    })
  }))
}

# The journal in it is the only way to undo a job.
resource "aws_dynamodb_table" "store" {
  name                        = var.name
  billing_mode                = "PAY_PER_REQUEST"
  hash_key                    = "pk"
  range_key                   = "sk"
  deletion_protection_enabled = true

  attribute {
    name = "pk"
    type = "S"
  }
  attribute {
    name = "sk"
    type = "S"
  }
  ttl {
    attribute_name = "expires"
    enabled        = true
  }
  point_in_time_recovery {
    enabled = true
  }

  lifecycle {
    precondition {
      condition     = coalesce(try(local.given.state.dynamodb_table, null), var.name) == var.name
      error_message = "The policy names another table than the one that this module makes."
    }
  }
}

# For the queues and topics. EventBridge and CloudWatch cannot use the keys that AWS manages.
resource "aws_kms_key" "messages" {
  description         = "${var.name}: queues and topics"
  enable_key_rotation = true
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect    = "Allow"
        Principal = { AWS = "arn:${local.partition}:iam::${local.account}:root" }
        Action    = "kms:*"
        Resource  = "*"
      },
      {
        Effect    = "Allow"
        Principal = { Service = ["cloudwatch.amazonaws.com", "events.amazonaws.com"] }
        Action    = ["kms:Decrypt", "kms:GenerateDataKey*"]
        Resource  = "*"
      },
    ]
  })
}

resource "aws_sns_topic" "notices" {
  name              = "${var.name}-notices"
  kms_master_key_id = aws_kms_key.messages.arn
}
