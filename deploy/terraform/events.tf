# Member accounts -> bus -> rule -> queue -> daemon.

resource "aws_cloudwatch_event_bus" "this" {
  name = var.name
}

resource "aws_cloudwatch_event_bus_policy" "organization" {
  event_bus_name = aws_cloudwatch_event_bus.this.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "Organization"
      Effect    = "Allow"
      Principal = "*"
      Action    = "events:PutEvents"
      Resource  = aws_cloudwatch_event_bus.this.arn
      Condition = { StringEquals = { "aws:PrincipalOrgID" = var.organization_id } }
    }]
  })
}

# Only AWS can send an event whose source starts with "aws.", so a member cannot make one up.
resource "aws_cloudwatch_event_rule" "failed_deletes" {
  name           = var.name
  event_bus_name = aws_cloudwatch_event_bus.this.name
  event_pattern = jsonencode({
    source        = ["aws.ec2"]
    "detail-type" = ["AWS API Call via CloudTrail"]
    detail = {
      eventName = ["DeleteSecurityGroup", "DeleteSubnet", "DeleteVpc"]
      errorCode = ["Client.DependencyViolation", "Client.InvalidGroup.InUse"]
    }
  })
}

resource "aws_cloudwatch_event_target" "queue" {
  event_bus_name = aws_cloudwatch_event_bus.this.name
  rule           = aws_cloudwatch_event_rule.failed_deletes.name
  arn            = aws_sqs_queue.events.arn
}

resource "aws_sqs_queue" "events" {
  name                       = "${var.name}-events"
  kms_master_key_id          = aws_kms_key.messages.arn
  message_retention_seconds  = 24 * 3600 # The most that triggers.stalled.max_age can be.
  visibility_timeout_seconds = 60
  redrive_policy = jsonencode({
    deadLetterTargetArn = aws_sqs_queue.dead_letters.arn
    maxReceiveCount     = 10
  })
}

resource "aws_sqs_queue" "dead_letters" {
  name                      = "${var.name}-dead-letters"
  kms_master_key_id         = aws_kms_key.messages.arn
  message_retention_seconds = 14 * 24 * 3600
}

# Whoever can send to the queue can fake a stalled delete. The denial also binds administrators.
resource "aws_sqs_queue_policy" "only_the_rule" {
  queue_url = aws_sqs_queue.events.url
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect    = "Allow"
        Principal = { Service = "events.amazonaws.com" }
        Action    = "sqs:SendMessage"
        Resource  = aws_sqs_queue.events.arn
        Condition = { ArnEquals = { "aws:SourceArn" = aws_cloudwatch_event_rule.failed_deletes.arn } }
      },
      {
        Effect    = "Deny"
        Principal = "*"
        Action    = "sqs:SendMessage"
        Resource  = aws_sqs_queue.events.arn
        Condition = { ArnNotEquals = { "aws:SourceArn" = aws_cloudwatch_event_rule.failed_deletes.arn } }
      },
    ]
  })
}
