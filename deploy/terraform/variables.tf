variable "image" {
  description = "The image built from this repository's Dockerfile, in your registry."
  type        = string
}

variable "policy" {
  description = "The policy file's text, which the daemon gets unchanged. The module brings the table, the queue and the topic."
  type        = string
  default     = "daemon: {dry_run: true}\n"

  validation {
    condition     = try(length(keys(yamldecode(var.policy))) > 0, false)
    error_message = "The policy is empty, or is not one YAML document of key: value pairs. Pass file(\"policy.yaml\"), or leave it out for a dry run with the defaults."
  }
  validation {
    # The daemon reads `007` as that text, but the IAM policy here would name the role `7`.
    condition     = try(yamldecode(var.policy).targets.role_name == tostring(yamldecode(var.policy).targets.role_name), true)
    error_message = "Put targets.role_name in quotes: Terraform reads this one as a number or a boolean."
  }
  validation {
    condition = alltrue([
      try(yamldecode(var.policy).state.sqlite, null) == null,
      try(yamldecode(var.policy).notify.sns_topic, null) == null,
      try(yamldecode(var.policy).triggers.stalled.queue_url, null) == null,
    ])
    error_message = "Remove state.sqlite, notify.sns_topic and triggers.stalled.queue_url: the module brings its own."
  }
  validation {
    condition     = try(yamldecode(var.policy).notify.webhook_url, null) == null
    error_message = "A task definition is no place for notify.webhook_url; use webhook_secret_arn."
  }
}

variable "organization_id" {
  description = "The organisation whose accounts may forward events, such as o-a1b2c3d4e5."
  type        = string

  validation {
    condition     = can(regex("^o-[a-z0-9]{10,32}$", var.organization_id))
    error_message = "An organisation's id is o- and 10 to 32 letters or digits."
  }
}

variable "vpc_id" {
  description = "Where the tasks run."
  type        = string
}

variable "subnet_ids" {
  description = "Private subnets of that VPC, with a route to AWS's endpoints in every target region."
  type        = list(string)
}

variable "own_account_access" {
  description = "What the daemon may change in the ops account, where it assumes no role."
  type        = string
  default     = "read-only"

  validation {
    condition     = contains(["read-only", "default-holders", "all-holders"], var.own_account_access)
    error_message = "Use read-only, default-holders or all-holders."
  }
}

variable "permissions_boundary_arn" {
  description = "A managed policy to set as the permissions boundary of every role that the module makes."
  type        = string
  default     = null

  validation {
    condition     = var.permissions_boundary_arn == null || can(regex("^arn:aws[a-z-]*:iam::([0-9]{12}|aws):policy/\\S+$", var.permissions_boundary_arn))
    error_message = "A permissions boundary is a policy's ARN, such as arn:aws:iam::111111111111:policy/boundary. Leave it out for none."
  }
}

variable "webhook_secret_arn" {
  description = "A Secrets Manager secret, under its default key, whose whole value is the webhook's URL."
  type        = string
  default     = null
}

variable "replicas" {
  description = "How many tasks share the work. 0 stops the daemon."
  type        = number
  default     = 2
}

variable "cpu_architecture" {
  description = "X86_64 or ARM64, as the image was built."
  type        = string
  default     = "X86_64"
}

variable "name" {
  description = "Names everything that the module makes."
  type        = string
  default     = "sg-unblocker"
}
