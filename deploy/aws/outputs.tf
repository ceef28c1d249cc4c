output "cell_class" {
  description = "The CellClass's spec.aws."
  value = {
    region          = local.region
    subnets         = var.subnet_ids
    securityGroups  = [aws_security_group.cells.id]
    instanceProfile = aws_iam_instance_profile.cell.name
  }
}

output "node_policy_arn" {
  description = "The policy for the cell node's role or user."
  value       = aws_iam_policy.node.arn
}

output "load_balancer_security_group_id" {
  description = "The group for the load balancer of the Service nested-cell-node."
  value       = aws_security_group.load_balancer.id
}
