# The group's block is deleted, and its holder gets another group.
resource "aws_network_interface" "removed" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.spare[0].id]
}

# A forgotten group is not deleted, and a forgotten holder goes on holding.
removed { from = aws_security_group.forgotten }
removed { from = aws_network_interface.forgotten }

resource "aws_network_interface" "of_forgotten" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.spare[0].id]
}

# Moved and renamed at once.
moved {
  from = aws_security_group.unmoved
  to   = aws_security_group.moved
}

resource "aws_security_group" "moved" {
  name   = "moved"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_network_interface" "moved" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.moved.id]
}

# Imported under another name, while an ENI that is not Terraform's holds it.
variable "imported" { type = string }

import {
  to = aws_security_group.imported
  id = var.imported
}

resource "aws_security_group" "imported" {
  name   = "imported"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}
