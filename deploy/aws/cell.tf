# The cells' instance profile. Root in a cell can use it, so it allows nothing but pulling images.

resource "aws_iam_role" "cell" {
  name = "${var.name}-cell"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = local.ec2_service } }]
  })
}

resource "aws_iam_role_policy" "cell" {
  name = "pull-images"
  role = aws_iam_role.cell.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = ["ecr:GetAuthorizationToken"], Resource = ["*"] },
      {
        Effect   = "Allow"
        Action   = ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]
        Resource = formatlist("arn:${local.partition}:ecr:*:${local.account}:repository/%s", var.ecr_repositories)
      },
    ]
  })
}

resource "aws_iam_instance_profile" "cell" {
  name = "${var.name}-cell"
  role = aws_iam_role.cell.name
}
