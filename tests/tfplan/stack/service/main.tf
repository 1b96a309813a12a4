terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "changed" { type = bool }
variable "vpc" { type = string }
variable "subnet" { type = string }

resource "aws_security_group" "renamed" {
  name   = var.changed ? "renamed-new" : "renamed-old"
  vpc_id = var.vpc
  timeouts { delete = "61s" }
}

resource "aws_instance" "renamed" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.micro"
  subnet_id              = var.subnet
  vpc_security_group_ids = [aws_security_group.renamed.id]
}

resource "aws_security_group" "prefixed" {
  name        = var.changed ? null : "prefixed-old"
  name_prefix = var.changed ? "prefixed-" : null
  vpc_id      = var.vpc
  timeouts { delete = "61s" }
  lifecycle { create_before_destroy = true }
}

resource "aws_instance" "prefixed" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.micro"
  subnet_id              = var.subnet
  vpc_security_group_ids = [aws_security_group.prefixed.id]
}
