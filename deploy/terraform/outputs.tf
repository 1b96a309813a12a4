output "daemon_role_arn" {
  description = "The StackSet's DaemonRoleArn."
  value       = aws_iam_role.daemon.arn
}

output "event_bus_arn" {
  description = "The StackSet's EventBusArn."
  value       = aws_cloudwatch_event_bus.this.arn
}

output "notices_topic_arn" {
  description = "Subscribe to hear of grace periods, deletes, refusals and rollbacks."
  value       = aws_sns_topic.notices.arn
}

output "alarms_topic_arn" {
  description = "Subscribe to be paged."
  value       = aws_sns_topic.alarms.arn
}

output "policy" {
  description = "The policy file that the daemon runs, as it was given."
  value       = var.policy
}

output "environment" {
  description = "The variables that name the daemon's table, queue and topic. With them, the CLI uses the same store."
  value       = local.environment
}
