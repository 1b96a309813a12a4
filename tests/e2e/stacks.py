"""Terraform code that several tests apply."""


def web_group(extra=""):
    """A group that admits the internet and its own members. `extra` goes inside its block."""
    return """
variable "name" { type = string }
variable "vpc" { type = string }
variable "subnet" { type = string }

resource "aws_security_group" "web" {
  name   = var.name
  vpc_id = var.vpc
  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["0.0.0.0/0"]
  }
  ingress {
    protocol  = "tcp"
    from_port = 7946
    to_port   = 7946
    self      = true
  }
  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
  EXTRA
}
""".replace("EXTRA", extra)


SERVER = """
resource "aws_instance" "web" {
  ami                    = "ami-12c6146b"
  instance_type          = "t3.micro"
  subnet_id              = var.subnet
  vpc_security_group_ids = [aws_security_group.web.id]
}
"""
