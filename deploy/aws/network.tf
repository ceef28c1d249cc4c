locals {
  node_port = 8443

  # Two ranges overlap if they agree on the shorter prefix.
  overlaps = [
    for pair in setproduct(var.cluster_pod_cidrs, data.aws_subnet.cells[*].cidr_block) : pair[0]
    if length(distinct([
      for cidr in pair : cidrhost("${split("/", cidr)[0]}/${min(split("/", pair[0])[1], split("/", pair[1])[1])}", 0)
    ])) == 1
  ]
}

# Every cell has this group, so it must admit no cell. The node makes a group for each tenant, which does.
resource "aws_security_group" "cells" {
  name        = "${var.name}-cells"
  description = "Lets the super cluster reach every cell"
  vpc_id      = local.vpc_id

  lifecycle {
    precondition {
      condition     = length(distinct(data.aws_subnet.cells[*].vpc_id)) == 1
      error_message = "The subnets are in more than one VPC."
    }
    precondition {
      condition     = length(local.overlaps) == 0
      error_message = "cluster_pod_cidrs overlaps the cells' subnets, which would let tenants reach each other's cells."
    }
    precondition {
      condition     = length(setintersection(var.cluster_security_group_ids, var.extra_security_group_ids)) == 0
      error_message = "A cell with one of the cluster's groups would reach every tenant's cells."
    }
  }
}

resource "aws_vpc_security_group_egress_rule" "cells" {
  description       = "Bundle, images and whatever the pod calls"
  security_group_id = aws_security_group.cells.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "-1"
}

resource "aws_vpc_security_group_ingress_rule" "cells_from_cluster" {
  count                        = length(var.cluster_security_group_ids)
  description                  = "Nodes and pods of the super cluster"
  security_group_id            = aws_security_group.cells.id
  referenced_security_group_id = var.cluster_security_group_ids[count.index]
  ip_protocol                  = "-1"
}

resource "aws_vpc_security_group_ingress_rule" "cells_from_pods" {
  count             = length(var.cluster_pod_cidrs)
  description       = "Routed pods of the super cluster"
  security_group_id = aws_security_group.cells.id
  cidr_ipv4         = var.cluster_pod_cidrs[count.index]
  ip_protocol       = "-1"
}

resource "aws_vpc_security_group_ingress_rule" "cluster_from_cells" {
  count                        = length(var.cluster_security_group_ids)
  description                  = "Pods in cells"
  security_group_id            = var.cluster_security_group_ids[count.index]
  referenced_security_group_id = aws_security_group.cells.id
  ip_protocol                  = "-1"
}

resource "aws_security_group" "load_balancer" {
  name        = "${var.name}-cell-node"
  description = "Lets cells dial the cell node"
  vpc_id      = local.vpc_id
}

resource "aws_vpc_security_group_ingress_rule" "load_balancer_from_cells" {
  description                  = "Cells"
  security_group_id            = aws_security_group.load_balancer.id
  referenced_security_group_id = aws_security_group.cells.id
  ip_protocol                  = "tcp"
  from_port                    = local.node_port
  to_port                      = local.node_port
}

resource "aws_vpc_security_group_egress_rule" "load_balancer_to_cluster" {
  count                        = length(var.cluster_security_group_ids)
  description                  = "The cell node"
  security_group_id            = aws_security_group.load_balancer.id
  referenced_security_group_id = var.cluster_security_group_ids[count.index]
  ip_protocol                  = "tcp"
  from_port                    = local.node_port
  to_port                      = local.node_port
}

resource "aws_vpc_security_group_ingress_rule" "cluster_from_load_balancer" {
  count                        = length(var.cluster_security_group_ids)
  description                  = "Load balancer of the cell node"
  security_group_id            = var.cluster_security_group_ids[count.index]
  referenced_security_group_id = aws_security_group.load_balancer.id
  ip_protocol                  = "tcp"
  from_port                    = local.node_port
  to_port                      = local.node_port
}
