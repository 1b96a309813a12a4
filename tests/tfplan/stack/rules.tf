resource "aws_security_group" "rules" {
  name   = "rules"
  vpc_id = var.vpc
}

# Renamed while another group's inline rule names it.
resource "aws_security_group" "inline" {
  name   = "inline-${local.v}"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_security_group" "names_inline" {
  name   = "names-inline"
  vpc_id = var.vpc
  ingress {
    protocol        = "tcp"
    from_port       = 443
    to_port         = 443
    security_groups = [aws_security_group.inline.id]
  }
}

resource "aws_security_group" "inline_last" {
  name   = "inline-last-${local.v}"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
  lifecycle { create_before_destroy = true }
}

resource "aws_security_group" "names_inline_last" {
  name   = "names-inline_last"
  vpc_id = var.vpc
  ingress {
    protocol        = "tcp"
    from_port       = 443
    to_port         = 443
    security_groups = [aws_security_group.inline_last.id]
  }
}

# The same, but the provider revokes the rule.
resource "aws_security_group" "revokes" {
  name                   = "revokes-${local.v}"
  vpc_id                 = var.vpc
  revoke_rules_on_delete = true
  timeouts { delete = "61s" }
}

resource "aws_security_group" "names_revokes" {
  name   = "names-revokes"
  vpc_id = var.vpc
  ingress {
    protocol        = "tcp"
    from_port       = 443
    to_port         = 443
    security_groups = [aws_security_group.revokes.id]
  }
}

resource "aws_vpc_security_group_egress_rule" "revokes" {
  security_group_id            = aws_security_group.rules.id
  ip_protocol                  = "tcp"
  from_port                    = 6
  to_port                      = 6
  referenced_security_group_id = aws_security_group.revokes.id
}

# Renamed while a rule resource names it: these are updated in place.
resource "aws_security_group" "ingress" {
  name   = "ingress-${local.v}"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_vpc_security_group_ingress_rule" "ingress" {
  security_group_id            = aws_security_group.rules.id
  ip_protocol                  = "tcp"
  from_port                    = 1
  to_port                      = 1
  referenced_security_group_id = aws_security_group.ingress.id
}

resource "aws_security_group" "egress" {
  name   = "egress-${local.v}"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_vpc_security_group_egress_rule" "egress" {
  security_group_id            = aws_security_group.rules.id
  ip_protocol                  = "tcp"
  from_port                    = 2
  to_port                      = 2
  referenced_security_group_id = aws_security_group.egress.id
}

resource "aws_security_group" "ingress_last" {
  name   = "ingress-last-${local.v}"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
  lifecycle { create_before_destroy = true }
}

resource "aws_vpc_security_group_ingress_rule" "ingress_last" {
  security_group_id            = aws_security_group.rules.id
  ip_protocol                  = "tcp"
  from_port                    = 3
  to_port                      = 3
  referenced_security_group_id = aws_security_group.ingress_last.id
}

# This kind is replaced.
resource "aws_security_group" "classic" {
  name   = "classic-${local.v}"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_security_group_rule" "classic" {
  security_group_id        = aws_security_group.rules.id
  type                     = "ingress"
  protocol                 = "all"
  from_port                = 0
  to_port                  = 0
  source_security_group_id = aws_security_group.classic.id
}

# One CIDR of two changes.
resource "aws_security_group_rule" "keeps_cidr" {
  security_group_id = aws_security_group.rules.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 4
  to_port           = 4
  cidr_blocks       = ["198.51.100.0/24", var.changed ? "192.0.2.0/25" : "192.0.2.128/25"]
  lifecycle { create_before_destroy = true }
}

resource "aws_security_group_rule" "revoked_first" {
  security_group_id = aws_security_group.rules.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 5
  to_port           = 5
  cidr_blocks       = ["198.51.100.0/24", var.changed ? "192.0.2.0/25" : "192.0.2.128/25"]
}

# Destroyed along with the default group that names them.
resource "aws_security_group" "in_default" {
  count  = local.once
  name   = "in-default"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_security_group" "in_default_revokes" {
  count                  = local.once
  name                   = "in-default-revokes"
  vpc_id                 = var.vpc
  revoke_rules_on_delete = true
  timeouts { delete = "61s" }
}

resource "aws_default_security_group" "default" {
  count  = local.once
  vpc_id = var.vpc
  ingress {
    protocol        = "tcp"
    from_port       = 443
    to_port         = 443
    security_groups = [aws_security_group.in_default[0].id, aws_security_group.in_default_revokes[0].id]
  }
}

# Both are destroyed, but someone has made the second to go name the first.
resource "aws_security_group" "second" {
  count  = local.once
  name   = "second"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_security_group" "first" {
  count  = local.once
  name   = "first"
  vpc_id = var.vpc
  ingress {
    protocol        = "tcp"
    from_port       = 443
    to_port         = 443
    security_groups = aws_security_group.second[*].id
  }
  timeouts { delete = "61s" }
}

output "cycle" { value = concat(aws_security_group.first[*].id, aws_security_group.second[*].id) }
