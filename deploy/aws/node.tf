# The cell node's permissions. A test in cell/cloud/aws compares the actions here with the calls that the code makes.

locals {
  ec2 = "arn:${local.partition}:ec2:${local.region}:${local.account}"

  owner_tag   = "nested.cluster.x-k8s.io/owner"
  tagged_ours = { "aws:RequestTag/${local.owner_tag}" = var.owner }
  is_ours     = { "aws:ResourceTag/${local.owner_tag}" = var.owner }

  launched = formatlist("${local.ec2}:%s/*", ["instance", "volume", "network-interface", "spot-instances-request"])
  groups   = ["${local.ec2}:security-group/*"]

  node_statements = [
    {
      # These take no resource and no tag.
      Sid = "Look"
      Action = [
        "ec2:DescribeImages",
        "ec2:DescribeInstanceTypeOfferings",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeInstances",
        "ec2:DescribeSecurityGroups",
        "ec2:DescribeSpotPriceHistory",
        "ec2:DescribeSubnets",
      ]
      Resource  = ["*"]
      Condition = { StringEquals = { "aws:RequestedRegion" = local.region } }
    },
    {
      Sid      = "ReadPrices"
      Action   = ["pricing:GetProducts"]
      Resource = ["*"]
    },
    {
      Sid       = "LaunchWithOurTag"
      Action    = ["ec2:RunInstances"]
      Resource  = local.launched
      Condition = { StringEquals = local.tagged_ours }
    },
    {
      Sid    = "LaunchFrom"
      Action = ["ec2:RunInstances"]
      Resource = concat(
        formatlist("arn:${local.partition}:ec2:${local.region}:*:%s/*", ["image", "snapshot"]),
        data.aws_subnet.cells[*].arn,
        formatlist("${local.ec2}:security-group/%s", concat([aws_security_group.cells.id], var.extra_security_group_ids)),
      )
    },
    {
      Sid       = "PassTheCellRole"
      Action    = ["iam:PassRole"]
      Resource  = [aws_iam_role.cell.arn]
      Condition = { StringEquals = { "iam:PassedToService" = local.ec2_service } }
    },
    {
      Sid       = "TerminateOurs"
      Action    = ["ec2:TerminateInstances"]
      Resource  = ["${local.ec2}:instance/*"]
      Condition = { StringEquals = local.is_ours }
    },
    {
      Sid       = "CreateGroupsWithOurTag"
      Action    = ["ec2:CreateSecurityGroup"]
      Resource  = local.groups
      Condition = { StringEquals = local.tagged_ours }
    },
    {
      Sid      = "CreateGroupsIn"
      Action   = ["ec2:CreateSecurityGroup"]
      Resource = ["arn:${local.partition}:ec2:${local.region}:${data.aws_subnet.cells[0].owner_id}:vpc/${local.vpc_id}"]
    },
    {
      Sid       = "UseOurGroups"
      Action    = ["ec2:AuthorizeSecurityGroupIngress", "ec2:DeleteSecurityGroup", "ec2:ModifyInstanceAttribute", "ec2:RunInstances"]
      Resource  = local.groups
      Condition = { StringEquals = local.is_ours }
    },
    {
      # A warm VM is put in its tenant's group.
      Sid       = "RegroupOurs"
      Action    = ["ec2:ModifyInstanceAttribute"]
      Resource  = ["${local.ec2}:instance/*"]
      Condition = { StringEquals = local.is_ours }
    },
    {
      Sid      = "RegroupInto"
      Action   = ["ec2:ModifyInstanceAttribute"]
      Resource = formatlist("${local.ec2}:security-group/%s", concat([aws_security_group.cells.id], var.extra_security_group_ids))
    },
    {
      Sid      = "RetagOurs"
      Action   = ["ec2:CreateTags"]
      Resource = ["${local.ec2}:instance/*"]
      Condition = {
        StringEquals                = local.is_ours
        "ForAllValues:StringEquals" = { "aws:TagKeys" = ["nested.cluster.x-k8s.io/cell", "nested.cluster.x-k8s.io/tenant"] }
      }
    },
    {
      # Otherwise the node could claim anything by tagging it.
      Sid       = "TagOnlyAtCreation"
      Action    = ["ec2:CreateTags"]
      Resource  = concat(local.launched, local.groups)
      Condition = { StringEquals = { "ec2:CreateAction" = ["RunInstances", "CreateSecurityGroup"] } }
    },
  ]
}

resource "aws_iam_policy" "node" {
  name        = "${var.name}-cell-node"
  description = "Launches and terminates the cells of one super cluster"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [for statement in concat(local.node_statements, local.kms_statements) : merge({ Effect = "Allow" }, statement)]
  })
}

resource "aws_iam_role_policy_attachment" "node" {
  count      = var.node_role == null ? 0 : 1
  role       = var.node_role
  policy_arn = aws_iam_policy.node.arn
}
