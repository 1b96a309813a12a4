resource "aws_security_group" "removed" {
  name   = "removed"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_network_interface" "removed" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.removed.id]
}

resource "aws_security_group" "forgotten" {
  name   = "forgotten"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_network_interface" "of_forgotten" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.forgotten.id]
}

resource "aws_security_group" "of_forgotten" {
  name   = "of_forgotten"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_network_interface" "forgotten" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.of_forgotten.id]
}

resource "aws_security_group" "unmoved" {
  name   = "unmoved"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_network_interface" "moved" {
  subnet_id       = var.subnet
  security_groups = [aws_security_group.unmoved.id]
}
