resource "aws_cloudwatch_log_group" "this" {
  name              = "/ecs/${var.name}"
  retention_in_days = 365
}

resource "aws_sns_topic" "alarms" {
  name              = "${var.name}-alarms"
  kms_master_key_id = aws_kms_key.messages.arn
}

locals {
  # Each counts the log lines that match.
  log_alarms = {
    "not-sweeping" = {
      description = "No replica has been sweeping for 15 minutes."
      pattern     = "{ $.event = \"sweeping\" }"
      comparison  = "LessThanThreshold"
      missing     = "breaching"
      seconds     = 300
      periods     = 3
    }
    "errors" = {
      description = "A target, the store or the queue is failing. Run sg-unblocker doctor."
      pattern     = "{ $.level = \"error\" || ($.event = \"sweeping\" && $.failing > 0) }"
      comparison  = "GreaterThanOrEqualToThreshold"
      missing     = "notBreaching"
      seconds     = 900 # An account that cannot be listed is reported this often.
      periods     = 2
    }
    "rollback-incomplete" = {
      description = "A job could not put everything back. sg-unblocker status lists what is left."
      pattern     = "{ $.event = \"rollback-incomplete\" }"
      comparison  = "GreaterThanOrEqualToThreshold"
      missing     = "notBreaching"
      seconds     = 300
      periods     = 1
    }
  }

  queue_alarms = {
    "queue-unread" = {
      description = "Events have waited for over five minutes."
      queue       = aws_sqs_queue.events.name
      metric      = "ApproximateAgeOfOldestMessage"
      threshold   = 300
    }
    "dead-letters" = {
      description = "Events could not be stored. Check the table, then purge the dead-letter queue."
      queue       = aws_sqs_queue.dead_letters.name
      metric      = "ApproximateNumberOfMessagesVisible"
      threshold   = 0
    }
  }
}

resource "aws_cloudwatch_log_metric_filter" "this" {
  for_each = local.log_alarms

  name           = each.key
  log_group_name = aws_cloudwatch_log_group.this.name
  pattern        = each.value.pattern

  metric_transformation {
    namespace = var.name
    name      = each.key
    value     = "1"
  }
}

resource "aws_cloudwatch_metric_alarm" "logs" {
  for_each = local.log_alarms

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.description
  namespace           = var.name
  metric_name         = aws_cloudwatch_log_metric_filter.this[each.key].metric_transformation[0].name
  statistic           = "Sum"
  period              = each.value.seconds
  evaluation_periods  = each.value.periods
  comparison_operator = each.value.comparison
  threshold           = 1
  treat_missing_data  = each.value.missing
  alarm_actions       = [aws_sns_topic.alarms.arn]
}

resource "aws_cloudwatch_metric_alarm" "queues" {
  for_each = local.queue_alarms

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.description
  namespace           = "AWS/SQS"
  metric_name         = each.value.metric
  dimensions          = { QueueName = each.value.queue }
  statistic           = "Maximum"
  period              = 300
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = each.value.threshold
  treat_missing_data  = "notBreaching"
  alarm_actions       = [aws_sns_topic.alarms.arn]
}
