# What cells need in one VPC of an AWS account. See docs/cells-aws.md.

terraform {
  required_version = ">= 1.6"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

data "aws_subnet" "cells" {
  count = length(var.subnet_ids)
  id    = var.subnet_ids[count.index]
}

locals {
  account   = data.aws_caller_identity.current.account_id
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region
  vpc_id    = data.aws_subnet.cells[0].vpc_id

  ec2_service = "ec2.${data.aws_partition.current.dns_suffix}"
}
