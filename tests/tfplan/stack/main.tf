# Independent cases, each a small change. The stack is applied with old/*.tf and `changed = false`,
# and then planned with new/*.tf and `changed = true`.
#
# The provider always retries a delete for a minute, and for longer if the timeout is less.

variable "changed" { type = bool }
variable "vpc" { type = string }
variable "subnet" { type = string }

locals {
  v    = var.changed ? "new" : "old"
  once = var.changed ? 0 : 1
}

resource "aws_security_group" "spare" {
  count  = 4
  name   = "spare-${count.index}"
  vpc_id = var.vpc
}

# A rename under an instance, in a child module, and the same rename with the fix.
module "service" {
  for_each = toset(["a.b[\"c\"]"])
  source   = "./service"
  changed  = var.changed
  vpc      = var.vpc
  subnet   = var.subnet
}

# Group ids where names belong.
resource "aws_instance" "ids_as_names" {
  ami             = "ami-12c6146b"
  instance_type   = "t3.micro"
  subnet_id       = var.subnet
  security_groups = [aws_security_group.spare[0].id]
  user_data       = "password=hunter2"
}

# Replaced create-first under the same name.
resource "aws_security_group" "fixed_name" {
  name        = "fixed-name"
  description = local.v
  vpc_id      = var.vpc
  lifecycle { create_before_destroy = true }
}

# Replaced create-first only because what depends on it is.
resource "aws_security_group" "inherits" {
  name   = "inherits-${local.v}"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_network_interface" "inherits" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.inherits.id]
  lifecycle { create_before_destroy = true }
}

# Destroyed along with its holder.
resource "aws_security_group" "together" {
  count  = local.once
  name   = "together"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_network_interface" "together" {
  count           = local.once
  subnet_id       = var.subnet
  security_groups = aws_security_group.together[*].id
}

# Destroyed while its holder is updated, without and with create_before_destroy.
resource "aws_security_group" "dropped" {
  count  = local.once
  name   = "dropped"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_security_group" "dropped_last" {
  count       = local.once
  name_prefix = "dropped-last-"
  vpc_id      = var.vpc
  timeouts { delete = "61s" }
  lifecycle { create_before_destroy = true }
}

resource "aws_network_interface" "dropped" {
  subnet_id       = var.subnet
  security_groups = concat([aws_security_group.spare[0].id], aws_security_group.dropped[*].id)
}

resource "aws_network_interface" "dropped_last" {
  subnet_id       = var.subnet
  security_groups = concat([aws_security_group.spare[0].id], aws_security_group.dropped_last[*].id)
}

# Someone added the group to the holder by hand, so nothing orders the update and the destroy.
resource "aws_security_group" "unlinked" {
  count  = local.once
  name   = "unlinked"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_network_interface" "unlinked" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.spare[0].id]
}

# Held by an ENI that is not Terraform's.
resource "aws_security_group" "outsider" {
  count  = local.once
  name   = "outsider"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

# The same, but replaced create-first: the failed apply leaves a deposed object.
resource "aws_security_group" "deposed" {
  name   = "deposed-${local.v}"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
  lifecycle { create_before_destroy = true }
}

# A full ENI: one swap works, and so does detaching first. Attaching first does not.
resource "aws_security_group" "full" {
  for_each    = toset(["detach_first", "attach_first"])
  name_prefix = "full-"
  description = local.v
  vpc_id      = var.vpc
  timeouts { delete = "61s" }
  lifecycle { create_before_destroy = true }
}

resource "aws_security_group" "full_swap" {
  name_prefix = "full-"
  description = local.v
  vpc_id      = var.vpc
  timeouts { delete = "61s" }
  lifecycle { create_before_destroy = true }
}

resource "aws_network_interface" "full_swap" {
  subnet_id       = var.subnet
  security_groups = concat(aws_security_group.spare[*].id, [aws_security_group.full_swap.id])
}

resource "aws_network_interface" "full" {
  for_each        = toset(["detach_first", "attach_first"])
  subnet_id       = var.subnet
  security_groups = aws_security_group.spare[*].id
  lifecycle { ignore_changes = [security_groups] }
}

resource "aws_network_interface_sg_attachment" "detach_first" {
  network_interface_id = aws_network_interface.full["detach_first"].id
  security_group_id    = aws_security_group.full["detach_first"].id
}

resource "aws_network_interface_sg_attachment" "attach_first" {
  network_interface_id = aws_network_interface.full["attach_first"].id
  security_group_id    = aws_security_group.full["attach_first"].id
  lifecycle { create_before_destroy = true }
}

output "unlinked" { value = aws_security_group.unlinked[*].id }
output "outsider" { value = concat(aws_security_group.outsider[*].id, [aws_security_group.deposed.id]) }
output "unlinked_eni" { value = aws_network_interface.unlinked.id }
