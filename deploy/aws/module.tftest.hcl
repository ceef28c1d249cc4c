mock_provider "aws" {
  mock_data "aws_subnet" {
    defaults = { vpc_id = "vpc-1", cidr_block = "10.0.8.0/24" }
  }
  mock_resource "aws_iam_policy" {
    defaults = { arn = "arn:aws:iam::123456789012:policy/nested-cell-node" }
  }
}

variables {
  owner                      = "0f8fad5b-d9cb-469f-a165-70867728950e"
  subnet_ids                 = ["subnet-1", "subnet-2"]
  cluster_security_group_ids = ["sg-nodes"]
}

run "defaults" {
  assert {
    condition     = !strcontains(aws_iam_policy.node.policy, "kms:")
    error_message = "The policy allows KMS although no key is named."
  }
  assert {
    condition     = aws_vpc_security_group_ingress_rule.cells_from_cluster[*].referenced_security_group_id == ["sg-nodes"]
    error_message = "The shared group admits another group than the cluster's."
  }
}

run "all_options" {
  variables {
    cluster_pod_cidrs        = ["10.0.9.0/24", "100.64.0.0/10"]
    node_role                = "cell-node"
    extra_security_group_ids = ["sg-database"]
    kms_key_arns             = ["arn:aws:kms:us-east-1:123456789012:key/disks"]
  }
  assert {
    condition     = strcontains(aws_iam_policy.node.policy, "key/disks") && strcontains(aws_iam_policy.node.policy, "security-group/sg-database")
    error_message = "The policy lacks the key or the extra group."
  }
}

run "pods_around_the_cells" {
  command = plan
  variables {
    cluster_pod_cidrs = ["10.0.0.0/16"]
  }
  expect_failures = [aws_security_group.cells]
}

run "pods_among_the_cells" {
  command = plan
  variables {
    cluster_pod_cidrs = ["10.0.8.128/25"]
  }
  expect_failures = [aws_security_group.cells]
}

run "cells_in_the_clusters_group" {
  command = plan
  variables {
    extra_security_group_ids = ["sg-nodes"]
  }
  expect_failures = [aws_security_group.cells]
}
