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

  # Only for looking things up. Never encode it again: yamldecode turns the tag values `yes` and
  # `1.10` into true and 1.1, and a protect rule with those would match nothing.
  decoded_policy = yamldecode(var.policy)

  # What this module makes reaches the daemon beside the policy, so that its text stays untouched.
  environment = {
    AWS_REGION                  = local.region
    SG_UNBLOCKER_DYNAMODB_TABLE = aws_dynamodb_table.store.name
    SG_UNBLOCKER_QUEUE_URL      = aws_sqs_queue.events.url
    SG_UNBLOCKER_SNS_TOPIC      = aws_sns_topic.notices.arn
  }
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
      condition     = coalesce(try(local.decoded_policy.state.dynamodb_table, null), var.name) == var.name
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
